"""Lint results for a person. `click.echo` drops the colour unless it writes to a terminal."""

from collections import Counter
from collections.abc import Iterator
from unicodedata import combining, east_asian_width

from click import style

from jaxcheck.reports.escaping import escape_unprintable
from jaxcheck.reports.findings import format_count, format_location, format_path, sort_by_severity
from jaxcheck_checkers.finding import SEVERITIES, Finding
from jaxcheck_checkers.frontend.parse import Documents
from jaxcheck_checkers.policy import get_selectors
from jaxcheck_checkers.session import LintResult

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_EXCERPT_WIDTH = 120
_LONG_REPORT_COUNT = 10


def render_text(result: LintResult, listed: list[Finding], fold: bool = True) -> str:
    """Show the `listed` findings, errors first, and count all of `result`'s."""
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(sort_by_severity(listed)):
        key = (finding.location.path, finding.rule, finding.severity) if fold else number
        groups.setdefault(key, []).append(finding)
    blocks = ["\n".join(_render_group(group, result.documents)) for group in groups.values()]
    blocks += [
        f"{style(escape_unprintable(format_path(error.path)), bold=True)}:"
        f" {style('not checked', fg='red')}:"
        f" {escape_unprintable(error.message)}"
        for error in result.errors
    ]
    if len(listed) > _LONG_REPORT_COUNT:
        blocks.append(_render_rule_counts(listed))
    return "\n\n".join([*blocks, render_summary(result, listed)])


def _render_rule_counts(findings: list[Finding]) -> str:
    counts = Counter((SEVERITIES.index(finding.severity), finding.rule) for finding in findings)
    rows = sorted(counts, key=lambda row: (row[0], -counts[row], row[1]))
    lines = [f"{counts[level, rule]:6}  {SEVERITIES[level]:8} {rule}" for level, rule in rows]
    return "\n".join([*lines, f"Start with: jaxcheck lint --select {rows[0][1]}"])


def _render_group(group: list[Finding], documents: Documents) -> Iterator[str]:
    first, *repeats = group
    colour, document = _COLOURS[first.severity], documents[first.location.path]
    where, rule = (
        style(escape_unprintable(format_location(first.location)), bold=True),
        style(first.rule, fg=colour),
    )
    yield f"{where}: {rule}: {escape_unprintable(first.message)}"
    code, offset = _format_excerpt(document.get_line(first.location), first.location.column)
    gutter = f"  {first.location.line} |"
    yield f"{style(gutter, dim=True)} {code}"
    caret = style(f"^ {first.severity}", fg=colour)
    yield f"{style('|'.rjust(len(gutter)), dim=True)} {' ' * offset}{caret}"
    yield from (
        escape_unprintable(f"  {format_location(related.location)}: {related.message}")
        for related in first.related
    )
    yield f"  {style('help', fg='green')}: {escape_unprintable(first.help)}"
    if repeats:
        yield f"  {len(repeats)} more in this file:"
    for repeat in repeats:
        code, _ = _format_excerpt(document.get_line(repeat.location), repeat.location.column)
        detail = code if repeat.message == first.message else repeat.message
        yield escape_unprintable(f"    {format_location(repeat.location)}: {detail}")


def _format_excerpt(line: str, column: int) -> tuple[str, int]:
    """Return a line fit to show, and how far along it the column falls on a terminal."""
    before = escape_unprintable(line[: column - 1].lstrip().replace("\t", " "))
    after = escape_unprintable(line[column - 1 :].rstrip().replace("\t", " "))
    if len(before) + len(after) > _EXCERPT_WIDTH:
        half = _EXCERPT_WIDTH // 2
        before = before if len(before) <= half else f"...{before[-half:]}"
        room = _EXCERPT_WIDTH - len(before)
        after = after if len(after) <= room else f"{after[:room]}..."
    widths = (0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in before)
    return before + after, sum(widths)


def render_summary(result: LintResult, listed: list[Finding]) -> str:
    if not result.files and not result.errors:
        return (
            f"Nothing to check: the settings exclude {format_count(len(result.excluded), 'file')}"
        )
    unchecked = {error.path for error in result.errors}
    checked = len(set(result.files) - unchecked)
    parts = [
        f"{_format_totals(result.findings) or 'No findings'} in {format_count(checked, 'file')}"
    ]
    if unchecked:
        parts.append(style(f"{len(unchecked)} not checked", fg="red"))
    if result.suppressed:
        parts.append(f"{len(result.suppressed)} hidden by comments")
    if result.baselined:
        parts.append(f"{len(result.baselined)} in the baseline")
    if len(listed) < len(result.findings):
        parts.append("--show-notes lists the notes")
    lines = ["; ".join(parts)]
    portability = get_selectors()["portability"]
    topics = {"Determinism": get_selectors()["ALL"] - portability, "Portability": portability}
    for topic, rules in topics.items():
        verdict = _format_totals([finding for finding in result.findings if finding.rule in rules])
        if not checked or rules.isdisjoint(result.rules):
            verdict = verdict or "not checked"
        elif any(finding.rule in rules for finding in result.baselined):
            verdict = verdict or "no new findings"
        lines.append(f"  {topic}: {verdict or 'no findings'}")
    return "\n".join(lines)


def _format_totals(findings: list[Finding]) -> str:
    levels = Counter(finding.severity for finding in findings)
    return ", ".join(
        style(format_count(levels[level], level), fg=_COLOURS[level])
        for level in SEVERITIES
        if levels[level]
    )
