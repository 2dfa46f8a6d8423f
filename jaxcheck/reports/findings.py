"""Lint results as JSON, and the wording that all formats share."""

import json
import os
from functools import cache
from pathlib import Path

from jaxcheck.reports.escaping import escape_json
from jaxcheck_checkers.finding import SEVERITIES, Finding, SourceLocation
from jaxcheck_checkers.session import LintResult


def format_path(path: Path) -> str:
    return _make_relative(path, Path.cwd())


@cache
def _make_relative(path: Path, directory: Path) -> str:
    is_on_another_drive = path.drive != directory.drive
    return (path if is_on_another_drive else Path(os.path.relpath(path, directory))).as_posix()


def format_location(site: SourceLocation) -> str:
    cell = f"cell {site.cell}:" if site.cell else ""
    return f"{format_path(site.path)}:{cell}{site.line}:{site.column}"


def prefix_cell(site: SourceLocation, message: str) -> str:
    """For formats that can point only at a line of the file, which in a notebook is JSON."""
    return f"cell {site.cell}, line {site.line}: {message}" if site.cell else message


def format_count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _get_location_fields(site: SourceLocation) -> dict[str, object]:
    cell = {"cell": site.cell} if site.cell else {}
    return {"path": format_path(site.path), **cell, "line": site.line, "column": site.column}


def render_json(result: LintResult) -> str:
    findings = [
        {
            "rule": finding.rule,
            "severity": finding.severity,
            **_get_location_fields(finding.location),
            "message": finding.message,
            "help": finding.help,
            "related": [
                {**_get_location_fields(r.location), "message": r.message} for r in finding.related
            ],
        }
        for finding in result.findings
    ]
    errors = [
        {"path": format_path(error.path), "message": error.message} for error in result.errors
    ]
    summary = {
        "files": len(result.files),
        "suppressed": len(result.suppressed),
        "baselined": len(result.baselined),
    }
    return escape_json(json.dumps({"findings": findings, "errors": errors, "summary": summary}))


def format_repository_path(path: Path) -> str:
    """GitHub looks a file up from the top of the repository, whatever the working directory."""
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if workspace and path.is_relative_to(top := os.path.realpath(workspace)):
        return path.relative_to(top).as_posix()
    return format_path(path)


def sort_by_severity(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
