from typing import Any

import click

from jaxcheck.commands import _runtime
from jaxcheck_runtime.checks.seeds import check_seeds


@click.command("seeds", cls=_runtime.TargetCommand)
@_runtime.check_options
def command(**options: Any) -> None:
    """Check that the seed reaches weights, data order and noise, and that no draw repeats.

    Write {seed} where the script's arguments take their seed.
    """
    _runtime.check_and_report(check_seeds, **options)
