"""A reproducibility auditor for PyTorch and JAX."""

from __future__ import annotations

import sys

# Each command imports only its own half: `run` works without pylint, `lint` without torch.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from pylint.lint import PyLinter

    from jaxcheck_runtime.report import Report

__all__ = ["assert_reproducible", "check_step", "mark", "register"]


def register(linter: PyLinter) -> None:
    """Called by `pylint --load-plugins=jaxcheck`."""
    from jaxcheck.lint_runner import run_lint
    from jaxcheck_checkers.pylint_plugin import ReproducibilityChecker

    # A worker of pylint 3.3's `--jobs` loads the plugin into a linter that already has it.
    if not any(isinstance(checker, ReproducibilityChecker) for checker in linter.get_checkers()):
        linter.register_checker(ReproducibilityChecker(linter, run_lint))


def check_step(step: Callable[..., object], /, *args: object, **kwargs: object) -> Report:
    """Call `step` on copies of its arguments, twice on each device, and compare the outcomes.

    Both what it returns and what it changes are compared. The caller's objects stay as they are.
    """
    from jaxcheck.reports.checks import PrintableReport
    from jaxcheck_runtime.checks.step import check_step_function
    from jaxcheck_runtime.runners.in_process.step_function import StepFunction

    return PrintableReport(**vars(check_step_function(StepFunction(step, args, kwargs))))


def assert_reproducible(step: Callable[..., object], /, *args: object, **kwargs: object) -> Report:
    """Like `check_step`, but raise `AssertionError`, with the report, unless the step passes."""

    __tracebackhide__ = True  # pytest then points at the caller's line
    report = check_step(step, *args, **kwargs)
    if report.exit_status():
        raise AssertionError(f"the step's verdict is {report.verdict}\n{report}")
    return report


def mark(*, step: bool = False, **values: object) -> None:
    """Add tensors, arrays, numbers or containers of them to what `jaxcheck run` compares.

    With `step=True` the current step also ends here, and steps are no longer detected. Outside
    a check this does nothing.
    """
    if record_mark := getattr(sys.modules.get("jaxcheck_runtime.probe"), "mark", None):
        record_mark(step, values)
