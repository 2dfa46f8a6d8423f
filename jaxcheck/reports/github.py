"""Lint results as the workflow commands that GitHub Actions turns into annotations."""

from pathlib import Path

from jaxcheck.reports.escaping import escape_unprintable
from jaxcheck.reports.findings import (
    format_location,
    format_repository_path,
    prefix_cell,
    sort_by_severity,
)
from jaxcheck.reports.findings_text import render_summary
from jaxcheck_checkers.finding import Finding
from jaxcheck_checkers.session import LintResult

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def render_github(result: LintResult, listed: list[Finding]) -> str:
    lines = [
        _format_command(
            "error", error.path, {"title": "jaxcheck"}, [f"not checked: {error.message}"]
        )
        for error in result.errors
    ]
    # GitHub shows only the first few annotations of a step.
    for finding in sort_by_severity(listed):
        site = finding.location
        index = {} if site.cell else {"line": site.line, "col": site.column}
        text = [
            prefix_cell(site, finding.message),
            *(
                f"{format_location(related.location)}: {related.message}"
                for related in finding.related
            ),
            f"help: {finding.help}",
        ]
        properties = {**index, "title": f"jaxcheck ({finding.rule})"}
        lines.append(_format_command(_COMMANDS[finding.severity], site.path, properties, text))
    return "\n".join([*lines, render_summary(result, listed)])


def _format_command(name: str, path: Path, properties: dict[str, object], text: list[str]) -> str:
    listed = ",".join(
        f"{key}={_escape_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in {"file": format_repository_path(path), **properties}.items()
    )
    return f"::{name} {listed}::{'%0A'.join(map(_escape_data, text))}"


def _escape_data(text: str) -> str:
    return escape_unprintable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
