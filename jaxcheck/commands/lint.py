import gc
import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from jaxcheck.lint_runner import run_lint
from jaxcheck.reports.escaping import escape_unprintable
from jaxcheck.reports.findings import format_count, format_path, render_json
from jaxcheck.reports.findings_text import render_text
from jaxcheck.settings.policy import ProjectPolicy
from jaxcheck_checkers.discovery import make_absolute
from jaxcheck_checkers.finding import SEVERITIES, FileError, Finding, Severity
from jaxcheck_checkers.grouping import merge_findings
from jaxcheck_checkers.policy import SettingsError, format_unknown_rule, get_selectors
from jaxcheck_checkers.session import LintResult

_PATH = click.Path(path_type=Path, readable=False)
_FILE = click.Path(path_type=Path, readable=False, dir_okay=False)


def _parse_selectors(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    words = [word.strip() for listed in given for word in listed.split(",")]
    for word in words:
        if word not in get_selectors():
            raise click.BadParameter(format_unknown_rule(word))
    return words


_rule_option = partial(click.option, multiple=True, metavar="RULES", callback=_parse_selectors)
_flag = partial(click.option, is_flag=True)


@click.command("lint")
@click.argument("paths", nargs=-1, type=_PATH)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    help="The form of the report.",
)
@_rule_option("--select", help="Check only these rules or families, separated by commas.")
@_rule_option("--ignore", help="Leave out these rules or families.")
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="The lowest level that gives exit status 1.  [default: warning]",
)
@click.option("--baseline", type=_FILE, help="Hide the findings recorded in this file.")
@click.option("--write-baseline", type=_FILE, help="Record today's findings in this file.")
@_flag("--fix", help="Make the edits that keep a working program's meaning.")
@_flag("--unsafe-fixes", help="With --fix or --diff, also those that change numbers or devices.")
@_flag("--diff", help="Show the edits of --fix, and write nothing.")
@_flag("--force-exclude", help="Apply `exclude` even to files that are named.")
@_flag("--follow-calls", help="Also report the violations in other files that PATHS lead to.")
@_flag("--show-notes", help="List the notes, which are otherwise only counted.")
@_flag("--no-fold", help="Show every repeat of a rule in full.")
@_flag("--no-cache", help="Neither read nor write the cache.")
def command(**options: Any) -> None:
    """Check source files and notebooks without running them.

    PATHS defaults to the working directory.
    """
    gc.disable()
    try:
        raise SystemExit(_run_command(**options))
    except SettingsError as error:
        _print_message(f"Error: {error}")
        raise SystemExit(2) from None
    finally:
        gc.freeze()  # the process is about to end, and tracing its heap would only delay that
        gc.enable()


def _run_command(
    paths: tuple[Path, ...],
    output_format: str,
    select: list[str],
    ignore: list[str],
    fail_on: Severity | None,
    baseline: Path | None,
    write_baseline: Path | None,
    fix: bool,
    unsafe_fixes: bool,
    diff: bool,
    force_exclude: bool,
    follow_calls: bool,
    show_notes: bool,
    no_fold: bool,
    no_cache: bool,
) -> int:
    if diff and (write_baseline or output_format != "text"):
        raise click.UsageError("--diff prints a patch: it takes no --format or --write-baseline")
    paths = paths or (Path(),)
    policy = ProjectPolicy(select, ignore, fail_on, baseline and make_absolute(baseline))
    check = partial(
        run_lint,
        paths,
        policy,
        use_baseline=not write_baseline,
        use_cache=not no_cache,
        force_exclude=force_exclude,
        follow_calls=follow_calls,
    )
    result = check()
    if fix or diff:
        from jaxcheck.fixes.command import preview_fixes, write_fixes

        if diff:
            has_edits = preview_fixes(result, check, unsafe_fixes, _print_message)
        else:
            result = write_fixes(result, check, unsafe_fixes, _print_message)
    elif unsafe_fixes:
        result.notices.append("--unsafe-fixes does nothing without --fix or --diff")
    # A hook may be handed only excluded files. Any other empty run is a mistake, not a pass.
    if not (result.files or result.errors or (force_exclude and result.excluded)):
        why = (
            "the settings exclude every file" if result.excluded else "no .py or .ipynb file found"
        )
        result.errors += [FileError(make_absolute(path), why) for path in paths]
    for notice in dict.fromkeys(result.notices):
        _print_message(f"Warning: {notice}")
    if write_baseline:
        _write_baseline(make_absolute(write_baseline), result, policy)
    if diff:
        for error in result.errors:
            _print_message(f"{error.path}: not checked: {error.message}")
    else:
        colour = False if os.environ.get("NO_COLOR") else None
        result.findings = merge_findings(result.findings)
        # Selecting a rule by name asks for its notes too.
        named = {
            name
            for word in select
            if len(get_selectors()[word]) == 1
            for name in get_selectors()[word]
        }
        listed = [
            finding
            for finding in result.findings
            if show_notes or finding.fails or finding.severity != "note" or finding.rule in named
        ]
        click.echo(_render_report(result, listed, output_format, not no_fold), color=colour)
    fails = any(finding.fails for finding in result.findings) or (diff and has_edits)
    return 2 if result.errors else int(fails)


def _write_baseline(path: Path, result: LintResult, policy: ProjectPolicy) -> None:
    from jaxcheck import baseline

    if result.files:
        total = baseline.write_baseline(path, result, policy)
        result.findings, result.baselined = [], result.findings
        _print_message(f"Wrote {format_count(total, 'finding')} to {path}")
        if policy.baseline(result.files[0]) != path:
            _print_message(f'To use it, set `baseline = "{format_path(path)}"` or pass --baseline')


def _render_report(
    result: LintResult, listed: list[Finding], output_format: str, fold: bool
) -> str:
    if output_format == "sarif":
        from jaxcheck.reports.sarif import render_sarif

        return render_sarif(result, listed)
    if output_format == "github":
        from jaxcheck.reports.github import render_github

        return render_github(result, listed)
    return render_json(result) if output_format == "json" else render_text(result, listed, fold)


def _print_message(message: str) -> None:
    """Write what is no part of the report, with the working directory left off its paths."""
    here = Path.cwd()
    short = message if here == here.parent else message.replace(f"{here}{os.sep}", "")
    click.echo(escape_unprintable(short), err=True)
