"""Work out the fixed content of each file, in memory, and check it by linting again."""

import gc
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from jaxcheck.fixes import debug_print, devices, directory_order, seeds
from jaxcheck.fixes.source_file import Edit, NoFix, SourceFile
from jaxcheck_checkers.finding import FileError, Finding
from jaxcheck_checkers.frontend.parse import format_internal_error, is_notebook
from jaxcheck_checkers.process_limits import use_raised_limits
from jaxcheck_checkers.session import LintResult

Fixer = Callable[[SourceFile, Finding], list[Edit]]
Check = Callable[..., LintResult]  # takes `unsaved`

SAFE: dict[str, Fixer] = {
    "cuda-only-call": devices.guard_cuda_call,
    "cpu-only-call": devices.add_cpu_call,
}
UNSAFE: dict[str, Fixer] = {
    "jit-side-effect": debug_print.use_debug_print,
    "key-reuse": seeds.split_key,
    "missing-seed": seeds.add_seed,
    "unordered-input": directory_order.sort_listing,
    "hardcoded-device": devices.choose_device,
    "hardcoded-backend": devices.choose_backend,
    "load-without-map-location": devices.add_map_location,
    "unportable-dtype": devices.add_float_call,
}
_MAX_ROUNDS = 20


class Plan(Struct):
    result: LintResult  # of the fixed contents
    before: dict[Path, bytes] = {}
    after: dict[Path, bytes] = {}
    fixed: dict[Path, int] = {}
    errors: list[FileError] = []


def plan_fixes(result: LintResult, check: Check, fixers: dict[str, Fixer]) -> Plan:
    """Edits that collide wait for a later round, and so do those that another one uncovers."""
    plan = Plan(result)
    ineffective: set[tuple[Path, str]] = set()
    for _ in range(_MAX_ROUNDS):
        edited_contents: dict[Path, bytes] = {}
        tried: dict[Path, set[str]] = {}
        for path, findings in _group_fixable(plan.result, fixers, ineffective).items():
            try:
                with suppress(NoFix), use_raised_limits():
                    content = plan.result.documents.content(path)
                    plan.before.setdefault(path, content)
                    edited_contents[path], tried[path] = _fix_file(content, findings, fixers)
            except Exception as error:  # the other files can still be fixed
                plan.errors.append(FileError(path, format_internal_error("fixing it", error)))
                ineffective.update((path, rule) for rule in fixers)
        if not edited_contents:
            break
        gc.collect(0)  # the command disables collection, and each lint leaves cycles
        outcome = check(unsaved=plan.after | edited_contents)
        old, new = _count_findings(plan.result), _count_findings(outcome)
        broken = {error.path for error in outcome.errors}
        failed = {
            (path, rule)
            for path, rules in tried.items()
            for rule in rules
            if path in broken or new[path, rule] >= old[path, rule]
        }
        # An edit that leaves its finding would be made again by every run.
        ineffective |= failed
        if not failed:
            plan.after |= edited_contents
            plan.result = outcome
            for path, rules in tried.items():
                gone = sum(old[path, rule] - new[path, rule] for rule in rules)
                plan.fixed[path] = plan.fixed.get(path, 0) + gone
    return plan


def _count_findings(result: LintResult) -> Counter[tuple[Path, str]]:
    return Counter((f.location.path, f.rule) for f in result.findings + result.baselined)


def _group_fixable(
    result: LintResult, fixers: dict[str, Fixer], ineffective: set[tuple[Path, str]]
) -> dict[Path, list[Finding]]:
    """A baseline's findings are debts, so they are fixed too. Notes and other files are left."""
    editable = {path for path in result.files if not is_notebook(path)}
    by_file: dict[Path, list[Finding]] = {}
    for finding in sorted(result.findings + result.baselined, key=lambda entry: entry.location):
        path = finding.location.path
        if (
            finding.rule in fixers
            and finding.severity != "note"
            and path in editable
            and (path, finding.rule) not in ineffective
        ):
            by_file.setdefault(path, []).append(finding)
    return by_file


def _fix_file(
    content: bytes, findings: list[Finding], fixers: dict[str, Fixer]
) -> tuple[bytes, set[str]]:
    source_file, rules = SourceFile(content), set()
    accepted: list[Edit] = []
    for finding in findings:
        with suppress(NoFix):
            edits = fixers[finding.rule](source_file, finding)
            edits = [edit for edit in edits if not (edit.is_import and edit in accepted)]
            if not any(e == other or e.collides(other) for e in edits for other in accepted):
                source_file.apply_edits(
                    edits
                )  # drops a fix that does not parse, and not its neighbours
                accepted += edits
                rules.add(finding.rule)
    if not accepted:
        raise NoFix
    return source_file.apply_edits(accepted), rules
