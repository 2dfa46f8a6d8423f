"""Find a result that differs between two versions of a program, which may report other things."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from jaxcheck_runtime.comparison.precision import CONTROL_FACTOR, KINK_TOLERANCE
from jaxcheck_runtime.comparison.results import ResultComparison
from jaxcheck_runtime.probe.results.numbers import extract_numbers
from jaxcheck_runtime.protocol.trace import Result, Role, Trace

_DIGITS = re.compile(r"\s*-?\d[\d.]*(e[-+]?\d+)?")


def compare_changed_results(
    first: Trace, second: Trace, controls: Sequence[tuple[Trace, Trace]]
) -> ResultComparison:
    """Given a control run, results may differ by rounding."""
    pairs = _pair_results(first, second)
    if controls and _count_losses(first) != _count_losses(second):  # one accumulates gradients
        pairs = {key: pair for key, pair in pairs.items() if pair[0].role == Role.EVALUATION}
    control_pairs = _pair_results(*controls[0]) if controls else {}
    mismatches = (
        pair
        for key, pair in pairs.items()
        if not (_are_equal(*pair) or (controls and _are_close(*pair, control_pairs.get(key))))
    )
    return ResultComparison(
        len(pairs),
        sum(result.role == Role.EVALUATION for result, _ in pairs.values()),
        min(mismatches, key=lambda x: (x[0].role != Role.EVALUATION, x[0].step), default=None),
    )


def _pair_results(first: Trace, second: Trace) -> dict[object, tuple[Result, Result]]:
    """Results correspond if both runs have equally many of one form, in one step."""
    groups: dict[object, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    for side, trace in enumerate((first, second)):
        for result in trace.results:
            if form := _get_form(result, trace):
                groups[result.rank, result.step, form][side].append(result)
    return {
        (key, index): pair
        for key, group in groups.items()
        for index, pair in enumerate(_iter_pairs(*group))
    }


def _count_losses(trace: Trace) -> int:
    return sum(entry.role == Role.LOSS for rank in trace.ranks.values() for entry in rank.steps[0])


def _get_form(result: Result, trace: Trace) -> str:
    """The shapes of a model's outputs, or the words of a line. Empty for what is not compared."""
    if not result.is_ordered:
        return ""
    if result.role == Role.EVALUATION:
        return result.digest.partition(" ")[0]
    # Settings are printed before the training, and are saved with each checkpoint.
    is_after_setup = result.step > 1 or not trace.has_steps
    return (
        _DIGITS.sub("#", result.excerpt) if result.role == Role.PRINTED and is_after_setup else ""
    )


def _iter_pairs(left: list[Result], right: list[Result]) -> Iterator[tuple[Result, Result]]:
    if len(left) == len(right):
        is_reordered = Counter(x.digest for x in left) == Counter(x.digest for x in right)
        yield from zip(left, left if is_reordered else right, strict=True)


def _are_equal(first: Result, second: Result) -> bool:
    """A printed integer is a count or an index, and a decimal may have lost some digits."""
    if first.digest == second.digest or first.role == Role.EVALUATION:
        return first.digest == second.digest
    left, right = _get_decimals(first), _get_decimals(second)
    return len(left) != len(right) or all(map(_are_equal_as_printed, left, right))


def _get_decimals(result: Result) -> list[Decimal]:
    numbers = extract_numbers(result.excerpt, True)
    return [Decimal(text) for text in numbers if "." in text and "/" not in text]


def _are_close(first: Result, second: Result, control: tuple[Result, Result] | None) -> bool:
    """A model's outputs are judged as one vector, and printed numbers each by itself."""
    results = first, second, *(control or (first, first))
    if first.role == Role.EVALUATION:
        sketches = [result.sketch for result in results]
        return len(set(map(len, sketches))) > 1 or _is_rounding(*sketches)
    return all(
        # Rounding can move the last digit that is printed.
        _are_equal_as_printed(column[0], column[1], max_units=Decimal(1))
        or _is_rounding(*([float(number)] for number in column))
        for column in zip(*map(_get_decimals, results), strict=False)
    )


def _is_rounding(
    first: Sequence[float], second: Sequence[float], *control: Sequence[float]
) -> bool:
    tolerance = max(KINK_TOLERANCE * math.hypot(*first), CONTROL_FACTOR * math.dist(*control))
    return math.dist(first, second) <= tolerance


def _are_equal_as_printed(
    first: Decimal, second: Decimal, max_units: Decimal = Decimal("0.5")
) -> bool:
    exponent = max(int(number.as_tuple().exponent) for number in (first, second))
    return abs(first - second) <= max_units.scaleb(exponent)
