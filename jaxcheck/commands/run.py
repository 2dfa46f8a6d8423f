from dataclasses import replace
from typing import Any

import click

from jaxcheck.commands import _runtime
from jaxcheck.unseeded_draws import find_unseeded_draws
from jaxcheck_runtime.checks.axes import AXES
from jaxcheck_runtime.checks.cache import CACHE
from jaxcheck_runtime.checks.run import check_target
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.report import Check
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner

_AXIS_NAMES = (*AXES, CACHE)


def _parse_axes(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    names = [name.strip() for value in lists for name in value.split(",")]
    if unknown := [name for name in names if name not in _AXIS_NAMES]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(_AXIS_NAMES)}")
    return list(dict.fromkeys(names))


@click.command("run", cls=_runtime.TargetCommand)
@_runtime.check_options
@click.option(
    "--across",
    multiple=True,
    callback=_parse_axes,
    metavar=",".join(_AXIS_NAMES),
    help="Also vary these.",
)
@click.option("--device", type=click.Choice(["cpu", "accelerator"]), help="Check only this one.")
@click.option("--require-accelerator", is_flag=True, help="Exit with 2 if none was checked.")
@_runtime.exact_option
def command(across: list[str], device: str | None, **options: Any) -> None:
    """Run a script twice, compare its training and results bit for bit, and explain a difference.

    With no script, checks each one that the project's settings list.
    """

    def check(runner: SubprocessRunner, run_config: RunConfig) -> list[Check]:
        run_config = replace(run_config, record_samples=bool(options["html"]))
        return check_target(runner, run_config, across, find_unseeded_draws, device)

    _runtime.check_and_report(check, **options)
