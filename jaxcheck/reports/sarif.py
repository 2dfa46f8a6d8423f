"""Lint results as SARIF 2.1.0."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from jaxcheck.reports.findings import format_repository_path, prefix_cell
from jaxcheck_checkers.finding import Finding, SourceLocation
from jaxcheck_checkers.rules import Rule, get_rules
from jaxcheck_checkers.session import LintResult

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render_sarif(result: LintResult, listed: list[Finding]) -> str:
    problems = [
        {
            "level": "error",
            "message": _create_message(error.message),
            "locations": [{"physicalLocation": _describe_file(error.path)}],
        }
        for error in result.errors
    ]
    driver = {
        "name": "jaxcheck",
        "version": version("jaxcheck"),
        "rules": [_describe_rule(rule) for rule in get_rules().values()],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [
            {"executionSuccessful": not problems, "toolExecutionNotifications": problems}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [_describe_result(finding) for finding in listed],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _describe_rule(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.explanation.partition("\nBad:")[0].split())},
        "help": {"text": rule.explanation, "markdown": rule.explanation},
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": [rule.family]},
    }


def _describe_result(finding: Finding) -> dict[str, object]:
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(get_rules()).index(finding.rule),
        "level": finding.severity,
        "message": _create_message(
            prefix_cell(finding.location, f"{finding.message}\nhelp: {finding.help}")
        ),
        "locations": [_describe_location(finding.location)],
        "relatedLocations": [
            {
                "id": number,
                **_describe_location(r.location),
                "message": _create_message(prefix_cell(r.location, r.message)),
            }
            for number, r in enumerate(finding.related, 1)
        ],
    }


def _create_message(text: str) -> dict[str, str]:
    """In a message, `[a](b)` would be a link and `{0}` a placeholder."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _describe_location(site: SourceLocation) -> dict[str, object]:
    region = {"startLine": 1} if site.cell else {"startLine": site.line, "startColumn": site.column}
    return {"physicalLocation": {**_describe_file(site.path), "region": region}}


def _describe_file(path: Path) -> dict[str, object]:
    return {"artifactLocation": {"uri": quote(os.fsencode(format_repository_path(path)))}}
