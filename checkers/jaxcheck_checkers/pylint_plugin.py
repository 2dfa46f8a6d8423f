"""The same findings, as a pylint checker."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from astroid import nodes
from pylint.checkers import BaseRawFileChecker
from pylint.lint import PyLinter

from jaxcheck_checkers.discovery import make_absolute
from jaxcheck_checkers.finding import Finding
from jaxcheck_checkers.frontend.parse import is_notebook
from jaxcheck_checkers.grouping import merge_findings
from jaxcheck_checkers.policy import SettingsError
from jaxcheck_checkers.project_root import find_root
from jaxcheck_checkers.rules import get_rules
from jaxcheck_checkers.session import LintResult

_UNCHECKED = "jaxcheck-error"
# Pylint fails on any message but an informational one, so these two carry the failure level.
_FAILING, _PASSING = "jaxcheck-failing-note", "jaxcheck-passing-warning"


_LOWERED = "jaxcheck-note"


class LintRunner(Protocol):
    """Lints with the project's settings, comments and baseline."""

    def __call__(
        self, paths: list[Path], *, unsaved: Mapping[Path, bytes] | None, force_exclude: bool
    ) -> LintResult: ...


class ReproducibilityChecker(BaseRawFileChecker):
    """Reports while each module is visited, since disable comments belong to that module."""

    name = "jaxcheck"
    msgs = {  # noqa: RUF012 - pylint declares it as an instance attribute
        **{rule.id: ("%s", rule.name, rule.summary) for rule in get_rules().values()},
        "I7996": (
            "%s",
            _LOWERED,
            "A finding that was lowered to a note.",
            {"default_enabled": False},
        ),
        "W7997": ("%s", _FAILING, "A note, in a project whose `fail-on` is `note`."),
        "I7998": ("%s", _PASSING, "A warning, in a project whose `fail-on` is `error`."),
        "F7999": ("%s", _UNCHECKED, "jaxcheck could not check this file."),
    }

    def __init__(self, linter: PyLinter, run_lint: LintRunner) -> None:
        super().__init__(linter)
        self._run_lint = run_lint
        # Under `-j`, checkers open and close for every file, so results are kept here.
        self._findings: dict[Path, list[Finding]] = defaultdict(list)
        self._suppressed: dict[Path, list[Finding]] = defaultdict(list)
        self._errors: dict[Path, str] = {}
        self._checked: set[Path] = set()
        self._visits: dict[Path, int] = defaultdict(int)
        self._bad_settings: set[str] = set()

    def process_module(self, node: nodes.Module) -> None:
        path = make_absolute(Path(node.file))
        # An editor may send one cell under its notebook's name, and a cell is not a program.
        if is_notebook(path) or not any(map(self.linter.is_message_enabled, get_rules())):
            return
        if path not in self._checked:
            try:
                self._check_file(path, node)
            except SettingsError as error:
                if str(error) not in self._bad_settings:
                    self._bad_settings.add(str(error))
                    self.add_message("config-parse-error", line=1, args=str(error))
        if path in self._errors:
            # `--disable=all --enable=key-reuse` must not pass on a file that was not checked.
            symbol = _UNCHECKED if self.linter.is_message_enabled(_UNCHECKED) else "fatal"
            self.add_message(symbol, line=1, args=self._errors[path])
        for finding in self._suppressed[path]:  # or pylint would call their comments useless
            self.linter.add_ignored_message(finding.rule, finding.location.line)
        enabled = [
            finding
            for finding in self._findings[path]
            if self.linter.is_message_enabled(finding.rule, finding.location.line)
        ]
        for finding in merge_findings(enabled):
            self._record_conflict(finding)

    def _record_conflict(self, finding: Finding) -> None:
        symbol, message, site = finding.rule, finding.message, finding.location
        is_note_rule = get_rules()[finding.rule].severity == "note"
        if finding.severity == "note" and not is_note_rule and not finding.fails:
            symbol, message = _LOWERED, f"{symbol}: {message}"
        elif finding.fails == is_note_rule:
            carrier = _FAILING if finding.fails else _PASSING
            if all(self.linter.is_message_enabled(entry, site.line) for entry in (symbol, carrier)):
                symbol, message = carrier, f"{symbol}: {message}"
        self.add_message(symbol, site.line, args=message, col_offset=site.column - 1)

    def _check_file(self, path: Path, node: nodes.Module) -> None:
        # Pylint does not say how many files will follow. One alone is cheaper to check than
        # its project, so the project waits for a second.
        root = find_root(path.parent)
        self._visits[root] += 1
        paths = [path, root] if self._visits[root] == 2 else [path]
        unsaved = None
        if self.linter.config.from_stdin:
            with node.stream() as stream:
                unsaved = {path: stream.read()}
        result = self._run_lint(paths, unsaved=unsaved, force_exclude=True)
        for kept, new in (self._findings, result.findings), (self._suppressed, result.suppressed):
            for finding in new:
                if finding.location.path not in self._checked:
                    kept[finding.location.path].append(finding)
        self._checked.update(result.files, result.excluded)
        self._errors |= {error.path: error.message for error in result.errors}
