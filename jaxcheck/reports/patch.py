"""Print a patch: escaped on a terminal, and byte for byte where `git apply` may read it."""

import os
import sys
from collections.abc import Iterable

import click

from jaxcheck.reports.escaping import escape_unprintable, has_ci_command


def print_patch(diff_lines: Iterable[bytes]) -> None:
    no_newline = b"\n\\ No newline at end of file\n"
    patch = b"".join(line if line.endswith(b"\n") else line + no_newline for line in diff_lines)
    lines = patch.decode(errors="backslashreplace").replace("\r\n", "\n").split("\n")
    if sys.stdout.isatty():
        click.echo("\n".join(escape_unprintable(line.expandtabs()) for line in lines), nl=False)
    elif os.getenv("GITHUB_ACTIONS") and any(map(has_ci_command, "\n".join(lines).splitlines())):
        # `git apply` skips the lines before and after a patch.
        token = os.urandom(16).hex().encode()
        click.echo(b"::stop-commands::%s\n%s::%s::" % (token, patch, token))
    else:
        click.echo(patch, nl=False)
