"""Extract the numbers that are results from a line of text.

Timings, dates, memory sizes, run names and paths are dropped. A number is dropped only on clear
evidence: a timing that remains is recognized later, by a rerun with fixed durations.
"""

import functools
import re
from os import getpid

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_NON_RESULTS = re.compile(
    r"""
    \x1b\[[0-?]*[ -/]*[@-~]                                 # a terminal escape
    | \b\d{4}[-/.]\d\d?[-/.]\d\d?\b | \b\d\d?/\d\d?/\d{2}(?:\d\d)?\b   # a date
    | (?<![\d.])\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?![\d.])   # a time of day, or a duration
    | \b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\ +\d\d?\b
    | \b\d\d?\ (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\b
    | (?:localhost|\d+\.\d+\.\d+\.\d+):\d+                   # an address with its port
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(r"""(?:(?!\+/-)[^\s,;:=|()\[\]{}<>"'±~@$])+""")
_QUANTITY = re.compile(rf"({_NUMBER}(?:/{_NUMBER})*)(%|[a-zµ]{{1,9}}(?:/[a-z]+)?)?\.*", re.I)
_FOLLOWING_UNIT = re.compile(r" ([a-zµ/]+)\b(?![\"']?\s*[:=]|\s+[-+.]?\d)", re.I)
_TIME_UNIT = re.compile(
    r"([mµun]?s|(milli)?sec(ond)?s?|min(ute)?s?|h(ou)?rs?|h|fps|[gt]flops)(/\w+)?|\w+/s(ec)?", re.I
)
_SIZE_UNIT = re.compile(r"[kmgt]i?b|bytes", re.I)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These are also names of results, as in "waiting time", unless the script has read a clock.
_AMBIGUOUS_TIMING_WORDS = frozenset(
    {"time", "times", "duration", "speed", "seconds", "minutes", "hours", "ms", "dt", "latency"}
)
_MEASUREMENT_WORDS = frozenset(
    {
        "elapsed",
        "eta",
        "took",
        "runtime",
        "walltime",
        "timestamp",
        "throughput",
        "fps",
        "sps",
        "mfu",
    }
    | {"sec", "secs", "second", "mem", "memory", "rss", "ram", "vram", "allocated", "reserved"}
)
_IDENTIFIER_WORDS = frozenset({"id", "pid", "port", "run", "job", "name", "uuid", "process"})
_MIN_IDENTIFIER_DIGITS = 8  # a timestamp, a date without separators, or a random name
_EPOCH_SECONDS = (1.6e9, 4.2e9)


@functools.lru_cache(maxsize=4096)
def is_measurement_label(label: str, has_read_clock: bool) -> bool:
    words = {word.lower() for word in _WORD.findall(label)}
    is_timing = has_read_clock and not words.isdisjoint(_AMBIGUOUS_TIMING_WORDS)
    return is_timing or label.endswith("/s") or not words.isdisjoint(_MEASUREMENT_WORDS)


def is_result(number: str, label: str, has_read_clock: bool) -> bool:
    if number.isdigit():
        words = _WORD.findall(label)
        is_identifier = bool(words) and words[-1].lower() in _IDENTIFIER_WORDS
        if is_identifier or len(number) >= _MIN_IDENTIFIER_DIGITS or number == str(getpid()):
            return False
    elif "/" not in number and _EPOCH_SECONDS[0] < float(number) < _EPOCH_SECONDS[1]:
        return False
    return not is_measurement_label(label, has_read_clock)


def extract_numbers(line: str, has_read_clock: bool) -> list[str]:
    """Each number as it was written. Its label is the token just before it."""
    line = _NON_RESULTS.sub(" ", line)
    numbers, label = [], ""
    for token in _TOKEN.finditer(line):
        if not (quantity := _QUANTITY.fullmatch(token[0].removeprefix("/-"))):
            label = token[0]
            continue
        following = _FOLLOWING_UNIT.match(line, token.end())
        unit = quantity[2] or (following[1] if following else "")
        is_measured = _SIZE_UNIT.fullmatch(unit) or _TIME_UNIT.fullmatch(unit)
        is_name = len(quantity[2] or "") > 1  # such as the hexadecimal "12ab"
        if not (is_measured or is_name) and is_result(quantity[1], label, has_read_clock):
            numbers.append(quantity[1])
        label = ""
    return numbers
