from typing import Any

import click

from jaxcheck.commands import _runtime
from jaxcheck.reports.escaping import escape_unprintable
from jaxcheck_runtime.checks.diff import Base, check_diff, check_out_base
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.report import Check
from jaxcheck_runtime.runners.git_revision import GitError
from jaxcheck_runtime.runners.interpreter import Interpreter
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner


@click.command("diff", cls=_runtime.TargetCommand)
@click.option(
    "--base",
    "revision",
    metavar="REV",
    help="The code to compare with.  [default: HEAD, unless another --base option is given]",
)
@click.option(
    "--base-python",
    metavar="PATH",
    callback=_runtime.parse_interpreter,
    help="Run the base with this interpreter.",
)
@click.option(
    "--base-args",
    metavar="ARGS",
    callback=_runtime.split_arguments,
    help="Run the base with these arguments, in place of the script's.",
)
@_runtime.check_options
@_runtime.exact_option
def command(
    revision: str | None,
    base_python: Interpreter | None,
    base_args: list[str] | None,
    exact: bool,
    **options: Any,
) -> None:
    """Compare the working tree with a revision, and find the change that moved the numbers."""
    if revision is None and base_python is None and base_args is None:
        revision = "HEAD"

    def check(runner: SubprocessRunner, run_config: RunConfig) -> list[Check]:
        target = runner.target.replace_interpreter(base_python or runner.target.interpreter)
        target = target if base_args is None else target.replace_arguments(base_args)
        try:
            base = Base(target) if revision is None else check_out_base(target, revision)
            return check_diff(runner, run_config, base)
        except GitError as error:
            raise _runtime.CannotCheck(escape_unprintable(str(error))) from None

    _runtime.check_and_report(check, exact=exact, **options)
