"""The `jaxcheck` command."""

import importlib
import io
import os
import stat
import sys
from typing import Any

import click

_COMMANDS = ("lint", "run", "resume", "seeds", "diff", "record", "compare", "explain")


class _PipeWriter(io.FileIO):
    """Discards output once the reader has exited, so that `| head` keeps the exit status."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _configure_output_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):  # a console may not encode every character
            stream.reconfigure(errors="backslashreplace")
        is_original = stream and stream is getattr(sys, f"__{name}__")
        if is_original and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
            buffer = io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, text)


class _LazyGroup(click.Group):
    """Imports a command when it is used, so that neither half pays for the other."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        _configure_output_streams()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        """Python would exit with 1, which means a finding or a divergence."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            import traceback

            from jaxcheck.reports.redaction import redact

            is_expected = isinstance(error, OSError | UnicodeError)
            click.echo(
                redact(f"Error: {error}" if is_expected else traceback.format_exc()), err=True
            )
            sys.stdout = io.StringIO()  # a failed write would be tried again at exit
            raise SystemExit(2) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"jaxcheck.commands.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="jaxcheck")
def main() -> None:
    """Find out why a PyTorch or JAX run cannot be repeated, or works on one GPU only.

    Exit status: 0 passed, 1 findings or divergence, 2 could not check.
    """
