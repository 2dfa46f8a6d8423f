from pathlib import Path

import click

from jaxcheck.commands import _runtime
from jaxcheck_runtime.comparison.trace_files import compare_stored_traces
from jaxcheck_runtime.protocol import trace_file
from jaxcheck_runtime.report import Report


@click.command("compare")
@click.argument("traces", nargs=2, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_runtime.format_option
@_runtime.html_option
@_runtime.exact_option
def command(traces: tuple[Path, Path], output_format: str, html: Path | None, exact: bool) -> None:
    """Judge two traces written by `jaxcheck record`."""
    try:
        first, second = map(trace_file.read_trace_file, traces)
    except trace_file.TraceError as error:
        raise _runtime.CannotCheck(str(error)) from error
    report = Report((compare_stored_traces(first, second),))
    _runtime.print_report(report, output_format, html, report.exit_status(exact=exact))
