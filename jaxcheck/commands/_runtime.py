"""What the runtime commands share."""

import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from jaxcheck.atomic import check_replaceable, write_atomically
from jaxcheck.reports.checks import render_json, render_text
from jaxcheck.reports.html import is_html_report, render_html
from jaxcheck.reports.redaction import redact
from jaxcheck.settings.tables import read_writable_setting
from jaxcheck_checkers.project_root import find_root
from jaxcheck_runtime.checks.run import create_report, create_run_config
from jaxcheck_runtime.paths import get_outermost_paths
from jaxcheck_runtime.protocol.notebook import NOTEBOOK_SUFFIX, load_notebook
from jaxcheck_runtime.protocol.run_config import DEFAULT_MAX_SECONDS, RunConfig
from jaxcheck_runtime.report import Check, Report
from jaxcheck_runtime.runners.interpreter import (
    Interpreter,
    find_default_interpreter,
    inspect_interpreter,
)
from jaxcheck_runtime.runners.launcher import Launcher
from jaxcheck_runtime.runners.process import RunError
from jaxcheck_runtime.runners.run_monitor import STALL_SECONDS
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget

_Command = TypeVar("_Command", bound=Callable[..., Any])
_RENDERERS = {"text": render_text, "json": render_json}
# These ask a daemon or another machine to run their command.
_REMOTE_LAUNCHERS = ("srun", "sbatch", "qsub", "bsub", "ssh", "docker", "kubectl", "tmux")
_TARGET = "jaxcheck.target"


class CannotCheck(click.ClickException):
    exit_code = 2


def output_option(
    *names: str, is_expected_kind: Callable[[Path], bool], **options: Any
) -> Callable[[_Command], _Command]:
    """An option for a file to write, which is validated before any run starts."""

    def validate(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and not path.parent.is_dir():
            raise click.BadParameter(f"there is no directory {path.parent}")
        if path:
            try:
                check_replaceable(path, is_expected_kind)
            except OSError as error:
                raise click.BadParameter(f"will not replace {path}: {error.strerror}") from None
        return path

    path_type = click.Path(dir_okay=False, path_type=Path)
    return click.option(*names, type=path_type, callback=validate, **options)


def write_output(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise CannotCheck(f"cannot write {path}: {error.strerror}") from error


_steps_option = click.option(
    "--steps",
    type=click.IntRange(min=1),
    help="Compare only the training state of this many steps.  [default: the whole run]",
)
_max_time_option = click.option(
    "--max-time",
    type=click.FloatRange(min=0, min_open=True),
    help="Seconds of work to follow after start-up.  "
    f"[default: {DEFAULT_MAX_SECONDS:g}; no limit with --steps]",
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    help=f"Seconds for each run.  [default: {STALL_SECONDS} without a step]",
)
format_option = click.option(
    "--format", "output_format", type=click.Choice(list(_RENDERERS)), default="text"
)
html_option = output_option(
    "--html", is_expected_kind=is_html_report, help="Also write the report as a page."
)
exact_option = click.option("--exact", is_flag=True, help="Exit with 1 unless every bit is equal.")


def check_options(command: _Command) -> _Command:
    """The options that `check_and_report` takes."""
    for option in (timeout_option, html_option, format_option, _max_time_option, _steps_option):
        command = option(command)
    return command


def split_arguments(_: click.Context, __: click.Parameter, value: str | None) -> list[str] | None:
    try:
        return None if value is None else shlex.split(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def parse_interpreter(
    _: click.Context, __: click.Parameter, name: str | None
) -> Interpreter | None:
    try:
        return None if name is None else inspect_interpreter(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _store_option(context: click.Context, parameter: click.Parameter, value: object) -> None:
    context.meta[f"jaxcheck.{parameter.name}"] = value


def _get_option(name: str) -> Any:
    return click.get_current_context().meta[f"jaxcheck.{name}"]


_TARGET_OPTIONS = [
    click.Option(
        ["--python"],
        metavar="PATH",
        help="Run the script with this interpreter, or in this environment.",
        expose_value=False,
        callback=lambda *args: _store_option(args[0], args[1], parse_interpreter(*args)),
    ),
    click.Option(
        ["--writable"],
        multiple=True,
        type=click.Path(file_okay=False, path_type=Path),
        help="Let the script really write in this directory.",
        expose_value=False,
        callback=_store_option,
    ),
    click.Option(
        ["--allow-unsandboxed"],
        is_flag=True,
        help="Run even where the kernel cannot protect your files.",
        expose_value=False,
        callback=_store_option,
    ),
]


class TargetCommand(click.Command):
    """Its options end where the script, `-m` or `--` begins."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _TARGET_OPTIONS

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [option for option in self.params if isinstance(option, click.Option)]
        take_values = {name for option in options if not option.is_flag for name in option.opts}
        end = 0
        while end < len(args) and args[end].startswith("-") and args[end] not in ("-m", "--"):
            end += 2 if args[end] in take_values else 1
        ctx.meta[_TARGET] = args[end:]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "SCRIPT [ARGS] | NOTEBOOK | -m MODULE [ARGS] | -- COMMAND"]


def get_target_argv() -> list[str]:
    argv: list[str] = click.get_current_context().meta[_TARGET]
    return argv


def parse_target(argv: Sequence[str], timeout: float | None) -> RunTarget:
    try:
        python = _get_option("python") or find_default_interpreter()
    except ValueError as error:
        raise click.UsageError(f"in the active environment, {error}; see --python") from None
    match argv:
        case [] | ["-m"] | ["--"]:
            raise click.UsageError("name a script, or -m MODULE, or -- COMMAND")
        case ["-m", module, *arguments]:
            target = RunTarget.from_module(module, *arguments, python=python)
        case ["--", script, *arguments] if script.endswith(
            (".py", NOTEBOOK_SUFFIX)
        ) and not shutil.which(script):
            return parse_target([script, *arguments], timeout)
        case ["--", *command]:
            target = RunTarget.from_command(*command, python=python)
            if not shutil.which(target.command[0]):
                raise click.UsageError(f"there is no command {command[0]}")
            if Path(command[0]).name in _REMOTE_LAUNCHERS and not _get_option("allow_unsandboxed"):
                raise click.UsageError(
                    f"{command[0]} starts the script outside the sandbox; run jaxcheck under it"
                )
        case _:
            script, *arguments = argv
            if not Path(script).exists():
                raise click.UsageError(f"there is no script {script}; put -- before a command")
            is_notebook = script.endswith(NOTEBOOK_SUFFIX)
            create_target = RunTarget.from_notebook if is_notebook else RunTarget.from_script
            target = create_target(script, *arguments, python=python)
            try:
                if is_notebook:
                    load_notebook(str(target.script))  # the source that a report quotes
            except ValueError as error:
                raise click.UsageError(f"cannot run {script}: {error}") from None
    directories = [Path.cwd(), *([target.script.parent] if target.script else [])]
    roots = get_outermost_paths(map(find_root, directories))
    return replace(target, timeout=timeout, roots=roots, writable=_get_writable_directories())


def _get_writable_directories() -> tuple[str, ...]:
    try:
        directories = [*_get_option("writable"), *read_writable_setting(Path.cwd())]
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    for directory in directories:
        if not directory.is_dir():
            raise click.UsageError(f"the writable directory {directory} does not exist")
    return get_outermost_paths(directory.resolve() for directory in directories)


@contextmanager
def create_runner(target: RunTarget) -> Iterator[SubprocessRunner]:
    """Shows progress on a terminal. An interruption is "could not check", never a verdict."""
    if sys.platform == "win32":
        raise CannotCheck("scripts can be checked on Linux and macOS; on Windows, use WSL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with closing(Launcher(_get_option("allow_unsandboxed"))) as launcher:
            if not sys.stderr.isatty():
                yield SubprocessRunner(target, launcher)
                return
            from rich.console import Console
            from rich.text import Text

            with Console(stderr=True).status("starting") as status:
                yield SubprocessRunner(target, launcher, lambda text: status.update(Text(text)))
    except KeyboardInterrupt:
        raise CannotCheck("interrupted") from None
    except RunError as error:
        raise CannotCheck(redact(str(error))) from None


def check_and_report(
    check: Callable[[SubprocessRunner, RunConfig], Sequence[Check]],
    steps: int | None,
    max_time: float | None,
    timeout: float | None,
    output_format: str,
    html: Path | None,
    **status_options: bool,
) -> NoReturn:
    """Check the target on the command line, or else each one in the settings, and exit."""
    argvs = [get_target_argv()] if get_target_argv() else _get_configured_targets()
    reports = []
    for target in [parse_target(argv, timeout) for argv in argvs]:
        with create_runner(target) as runner:
            reports.append(create_report(check(runner, create_run_config(steps, max_time)), runner))
    report = reports[0] if get_target_argv() else _merge_reports(argvs, reports)
    print_report(report, output_format, html, report.exit_status(**status_options))


def _get_configured_targets() -> list[list[str]]:
    from jaxcheck.settings import configured_scripts

    if targets := configured_scripts():
        return targets
    raise click.UsageError("name a script, or list some as `scripts` under [tool.jaxcheck]")


def _merge_reports(targets: list[list[str]], reports: list[Report]) -> Report:
    named = zip(map(shlex.join, targets), reports, strict=True)
    return Report(
        tuple(replace(check, script=script) for script, report in named for check in report.checks),
        tuple(dict.fromkeys(path for report in reports for path in report.outside_writes)),
        tuple(warning for report in reports for warning in report.warnings),
        tuple(sorted({upload for report in reports for upload in report.blocked_uploads})),
    )


def print_report(report: Report, output_format: str, html: Path | None, status: int) -> NoReturn:
    click.echo(_RENDERERS[output_format](report))
    if html:
        write_output(html, render_html(report).encode(errors="backslashreplace"))
    raise SystemExit(status)
