"""A project's settings, from `[tool.jaxcheck]` or `.jaxcheck.yaml`."""

import os
from pathlib import Path

import click


def configured_scripts() -> list[list[str]]:
    """Return the scripts for `run`, as argument lists relative to the working folder."""
    from jaxcheck.settings.files import SettingsFinder
    from jaxcheck_checkers.policy import SettingsError

    try:
        found = SettingsFinder().nearest(Path.cwd())
    except SettingsError as error:
        raise click.UsageError(str(error)) from None
    return [
        [first if first.startswith("-") else os.path.relpath(found.folder / first), *arguments]
        for first, *arguments in found.scripts
    ]
