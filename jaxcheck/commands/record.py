import shlex
from pathlib import Path

import click

from jaxcheck.commands import _runtime
from jaxcheck.reports.checks import describe_scope, render_text
from jaxcheck.reports.redaction import redact
from jaxcheck_runtime.checks.record import record_trace
from jaxcheck_runtime.checks.run import create_report
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.protocol import trace_file
from jaxcheck_runtime.runners.git_revision import describe_checkout


def _format_command(argv: list[str]) -> str:
    """Traces are shared, so it holds no secret and no home directory."""
    return redact(shlex.join(argv)).replace(f"{Path.home()}/", "~/")


@click.command("record", cls=_runtime.TargetCommand)
@_runtime.output_option(
    "-o",
    "--output",
    is_expected_kind=trace_file.is_trace_file,
    required=True,
    help="The trace to write.",
)
@click.option(
    "--steps", type=click.IntRange(min=1), default=3, show_default=True, help="Steps to record."
)
@click.option("--once", is_flag=True, help="Make no control runs; `compare` is then less precise.")
@_runtime.timeout_option
def command(output: Path, steps: int, once: bool, timeout: float | None) -> None:
    """Run a script's first training steps, and write a trace for `jaxcheck compare`."""
    argv = _runtime.get_target_argv()
    with _runtime.create_runner(_runtime.parse_target(argv, timeout)) as runner:
        trace = record_trace(runner, steps, with_control=not once)
    trace.provenance = describe_checkout(runner.target.cwd) | {"command": _format_command(argv)}
    check = compare_traces("record", trace, trace)  # which says why, if there is nothing to record
    if not check.agrees:
        _runtime.print_report(create_report([check], runner), "text", None, 2)
    try:
        _runtime.write_output(output, trace_file.serialize_trace(trace))
    except trace_file.TraceError as error:
        raise _runtime.CannotCheck(str(error)) from error
    click.echo(
        f"recorded {describe_scope(check)} on {', '.join(sorted(trace.devices))} in {output}"
    )
    if side_effects := render_text(create_report([], runner)):
        click.echo(side_effects)
