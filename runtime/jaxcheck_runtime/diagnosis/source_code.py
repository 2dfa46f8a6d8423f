"""What the text of the user's code says about a cause."""

import linecache
import re
from collections.abc import Iterable

from jaxcheck_runtime.probe.statement_tracer import parse_statements
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.source_location import SourceLocation

_IGNORE_COMMENT = re.compile(r"#\s*jaxcheck:\s*ignore\[([^\]]*)\]")
_COMPARISON = re.compile(r"(?<![<>-])[<>](?![<>])")
_SEEDING_HELPER = r"\b(?<!def )(?:seed_everything|set_seed)\("
_SEED_CALLS = {
    Source.TORCH_RNG: re.compile(rf"\btorch\.(random\.)?manual_seed\(|{_SEEDING_HELPER}"),
    Source.NUMPY_RNG: re.compile(rf"\b(np|numpy)\.random\.seed\(|{_SEEDING_HELPER}"),
    Source.PYTHON_RNG: re.compile(rf"(?<![\w.])random\.seed\(|{_SEEDING_HELPER}"),
}


def _get_statement_lines(location: SourceLocation) -> list[str]:
    statement = parse_statements(location.path).get(location.line)
    first, last = (
        (statement.location.line, statement.last_line) if statement else (location.line,) * 2
    )
    return linecache.getlines(location.path)[first - 1 : last]


def is_accepted(source: str, location: SourceLocation | None) -> bool:
    """Whether the statement has a `# jaxcheck: ignore[SOURCE]` comment."""
    lines = _get_statement_lines(location) if location else []
    comments = (match[1] for line in lines for match in _IGNORE_COMMENT.finditer(line))
    return any(source in re.split(r"[\s,]+", comment) for comment in comments)


def compares_times(location: SourceLocation) -> bool:
    """Whether a statement that reads the clock compares it, rather than make a seed of it."""
    code = " ".join(line.partition("#")[0] for line in _get_statement_lines(location))
    return bool(_COMPARISON.search(code))


def find_seed_call(source: Source, paths: Iterable[str]) -> SourceLocation | None:
    return find_pattern(_SEED_CALLS[source], paths)


def find_pattern(pattern: re.Pattern[str], paths: Iterable[str]) -> SourceLocation | None:
    """The first line whose code, without its comment, matches."""
    matches = (
        SourceLocation(path, line_number)
        for path in sorted(paths)
        for line_number, line in enumerate(linecache.getlines(path), 1)
        if pattern.search(line.partition("#")[0])
    )
    return next(matches, None)
