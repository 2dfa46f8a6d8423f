"""Remove secrets from a runtime report, since CI systems publish reports."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

PLACEHOLDER = "[redacted]"

_Tree = TypeVar("_Tree")
_MIN_LENGTH = 4
# A shorter secret is replaced only as a whole word, and a shorter part of one is not replaced.
_MIN_SUBSTRING_LENGTH = 8
# Matches the end of a snake_case name.
_SECRET_NAME = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|(api|access|secret|private)_?key"
    r"|(^|_)(pass|pwd|pat|auth|authorization|cookie|dsn|webhook(_url)?|connection_string))"
    r"(_(id|\d+|value|base|prod|dev|read|write))?$"
)
_VOCABULARY_TOKEN = re.compile(
    r"(^|_)(pad|[bes]os|eot|unk|sep|cls|mask|start|end|stop|next|special|placeholder|per)_token"
    r"|token_id$|(forward|backward|first|second|single|multi|low|high)_pass$"
)
_NOT_A_SECRET = re.compile(r"true|false|none|null|\d{1,5}|\d*\.\d+|<.*>|\$.*|--.*", re.IGNORECASE)
# Each has one group, which is the secret.
_SECRET_FORMATS = [
    re.compile(r"://[^\s/:@]*:([^\s/]+)@"),
    re.compile(r"://([\w-]{20,})@"),
    re.compile(r"[?&](?:key|sig|signature|x-amz-signature)=([^\s&'\"]+)", re.IGNORECASE),
    re.compile(r"\b(?:Bearer|Basic) (?=[a-z]*[A-Z\d][a-z]*[A-Z\d])([\w.~+/=-]{12,})"),
    re.compile(r"\b(hf_[A-Za-z0-9]{30,}|gh[oprsu]_\w{30,}|github_pat_\w{30,}|wandb_v1_\w{30,})"),
    re.compile(r"\b((?:sk|glpat|xox[abprs])-[\w-]{20,}|(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{35})"),
    re.compile(r"\b(dapi[a-f\d]{32}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"),
]
# `name="value"`, `'name': 'value'`, `--name value` and `name=value`, but not `name=call(...)`.
_ASSIGNMENTS = [
    re.compile(r"(?<![\w.-])(?=([\w.-]+)['\"\]]* ?[=:] ?b?['\"]([^'\"\n]+))"),
    re.compile(r"(?<![\w-])(?=(--[\w.-]+)(?:[= ]|', ')['\"]?([^\s'\"]+))"),
    re.compile(r"(?<![\w.-])(?=([\w.-]+)(?:=|: )(?=[\w+/=-]*\d)([\w+/=-]{8,})(?![\w(\[.]))"),
]


def redact(tree: _Tree) -> _Tree:
    """Return a copy of a string, or of nested dataclasses and containers, without secrets."""
    texts = [*sys.argv, *os.environ.values()]

    def collect_text(text: str) -> str:
        texts.append(text)
        return text

    _map_strings(collect_text, tree)
    secrets = {secret for text in set(texts) for secret in _find_secrets(text)}
    secrets.update(_select_secrets(_iter_named_values()))
    spellings = {spelling for secret in secrets for spelling in _iter_spellings(secret)}
    longest_first = sorted(spellings, key=len, reverse=True)
    redacted: _Tree = _map_strings(lambda text: _replace_secrets(text, longest_first), tree)
    return redacted


def _map_strings(function: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, Enum):
        return value
    if isinstance(value, str):
        return function(value)
    if is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in fields(value) if field.init]
        return replace(value, **{n: _map_strings(function, getattr(value, n)) for n in names})
    if isinstance(value, dict):
        return dict(_map_strings(function, item) for item in value.items())
    if isinstance(value, list | tuple | set | frozenset):
        items = (_map_strings(function, item) for item in value)
        return getattr(value, "_make", type(value))(items)
    return value


def _iter_named_values() -> Iterator[tuple[str, str]]:
    yield from os.environ.items()
    yield from ((name, value) for name, value in pairwise(sys.argv) if name.startswith("-"))
    assignments = list(sys.argv)
    # Scripts load this file into their own environment.
    if (dotenv := Path(".env")).is_file():
        with suppress(OSError, ValueError):
            assignments += shlex.split(dotenv.read_text("utf-8", "replace"), comments=True)
    yield from (assignment.partition("=")[::2] for assignment in assignments)


def _find_secrets(text: str) -> Iterator[str]:
    for pattern in _SECRET_FORMATS:
        yield from pattern.findall(text)
    for pattern in _ASSIGNMENTS:
        yield from _select_secrets(pattern.findall(text))


def _select_secrets(named_values: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, value in named_values:
        is_path = value.startswith("/") and os.path.lexists(value)
        if not (is_path or _NOT_A_SECRET.fullmatch(value)) and _is_secret(name, value):
            yield value


def _is_secret(name: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower().strip("_")
    if re.search(r"(^|_)key$", name) and re.fullmatch(r"(?=.*\d)[\w+/=-]{16,}", value):
        return True  # a shorter `key` is usually a column or a PRNG key
    return bool(_SECRET_NAME.search(name)) and not _VOCABULARY_TOKEN.search(name)


def _iter_spellings(secret: str) -> Iterator[str]:
    encoded = quote(secret, safe="", errors="replace"), unquote(secret)
    escaped = repr(secret)[1:-1], json.dumps(secret)[1:-1], secret.replace("'", "'\"'\"'")
    spellings = (secret, *encoded, *escaped, *secret.splitlines())
    return (spelling for spelling in spellings if len(spelling.strip()) >= _MIN_LENGTH)


def _replace_secrets(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if len(secret) < _MIN_SUBSTRING_LENGTH:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", PLACEHOLDER, text)
        else:
            text = text.replace(secret, PLACEHOLDER)
    for secret in secrets:
        if secret[:_MIN_SUBSTRING_LENGTH] in text and len(secret) > _MIN_SUBSTRING_LENGTH:
            text = "\n".join(_replace_truncated(line, secret) for line in text.split("\n"))
    return text


def _replace_truncated(line: str, secret: str) -> str:
    """Long lines are truncated before they reach a report, possibly inside `secret`."""
    start = line.rfind(secret[:_MIN_SUBSTRING_LENGTH])
    is_truncated = start >= 0 and secret.startswith(line[start:].rstrip(".…"))
    return line[:start] + PLACEHOLDER if is_truncated else line
