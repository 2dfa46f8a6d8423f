"""What `--fix` and `--diff` do with a plan."""

import difflib
import io
import os
from collections.abc import Callable
from pathlib import Path

from jaxcheck.atomic import write_atomically
from jaxcheck.fixes.plan import SAFE, UNSAFE, Check, Plan, plan_fixes
from jaxcheck.reports.findings import format_count, format_path
from jaxcheck.reports.patch import print_patch
from jaxcheck_checkers.finding import FileError
from jaxcheck_checkers.session import LintResult

PrintMessage = Callable[[str], None]


def write_fixes(
    result: LintResult, check: Check, unsafe: bool, print_message: PrintMessage
) -> LintResult:
    """Fix the files, and return what is left to report."""
    plan = plan_fixes(result, check, SAFE | UNSAFE if unsafe else SAFE)
    written = {}
    for path, content in plan.after.items():
        try:
            on_disk = path.read_bytes()
            if on_disk not in (plan.before[path], content):  # a link's file may be done already
                plan.errors.append(FileError(path, "was not fixed, since it changed meanwhile"))
                continue
            write_atomically(path, content)
            written[path] = plan.fixed[path]
        except OSError as error:
            plan.errors.append(FileError(path, f"was not fixed: {error.strerror}"))
    print_message(
        f"Fixed {format_count(sum(written.values()), 'finding')} in"
        f" {format_count(len(written), 'file')}"
    )
    _mention_unsafe(plan, unsafe, print_message)
    result = plan.result if len(written) == len(plan.after) else check()
    result.errors += plan.errors
    return result


def preview_fixes(
    result: LintResult, check: Check, unsafe: bool, print_message: PrintMessage
) -> bool:
    """Print a patch in the files' own bytes, and return whether it holds anything."""
    plan = plan_fixes(result, check, SAFE | UNSAFE if unsafe else SAFE)
    # `git apply` does not go through a symlink, so name each file once, by its real path.
    real_paths = {Path(os.path.realpath(path)): path for path in plan.after}
    for real_path, path in sorted(real_paths.items()):
        old, new = (
            io.BytesIO(content).readlines() for content in (plan.before[path], plan.after[path])
        )
        text = format_path(real_path)
        name = os.fsencode(text) + b"	" * (" " in text)  # as git ends such a name
        print_patch(difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name))
    total = len(result.findings) + len(result.baselined)
    files = format_count(len(plan.after), "file")
    print_message(
        f"Would fix {sum(plan.fixed.values())} of {format_count(total, 'finding')}, in {files}"
    )
    _mention_unsafe(plan, unsafe, print_message)
    result.errors += plan.errors
    return bool(plan.after)


def _mention_unsafe(plan: Plan, unsafe: bool, print_message: PrintMessage) -> None:
    rules = sorted(
        {finding.rule for finding in plan.result.findings if finding.severity != "note"}
        & UNSAFE.keys()
    )
    if rules and not unsafe:
        print_message(f"--unsafe-fixes adds the fixes for {', '.join(rules)}")
