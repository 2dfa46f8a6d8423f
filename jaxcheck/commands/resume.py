import functools
from typing import Any

import click

from jaxcheck.commands import _runtime
from jaxcheck_runtime.checks.resume import check_resume


@click.command("resume", cls=_runtime.TargetCommand)
@click.option(
    "--resume-args",
    default="",
    callback=_runtime.split_arguments,
    metavar="ARGS",
    help="Add these to the restarted script's arguments.",
)
@_runtime.check_options
def command(resume_args: list[str], **options: Any) -> None:
    """Stop a script after a checkpoint, restart it, and compare it with an uninterrupted run."""
    check = functools.partial(check_resume, resume_arguments=resume_args)
    _runtime.check_and_report(check, **options)
