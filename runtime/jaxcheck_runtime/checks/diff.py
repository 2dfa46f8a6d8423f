"""Check that a change of code, environment or arguments leaves the numbers as they were."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from jaxcheck_runtime.call_stack import format_path
from jaxcheck_runtime.checks import coverage
from jaxcheck_runtime.checks.repeat import check_repeat, get_truncated_config
from jaxcheck_runtime.comparison.comparator import compare_traces, find_changes
from jaxcheck_runtime.diagnosis import setup_changes
from jaxcheck_runtime.diagnosis.change_experiments import (
    ChangeExperiments,
    compare_versions,
    limit_steps,
)
from jaxcheck_runtime.diagnosis.code_changes import CodeChangeAnalyzer, apply_snapshot
from jaxcheck_runtime.paths import get_outermost_paths, is_within
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RESULT_ROLES, Role, RunFlag, Trace
from jaxcheck_runtime.report import CPU_REPEAT, DIFF, Cause, Check, Verdict
from jaxcheck_runtime.runners.git_revision import GitError, Repository
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget


class Base(NamedTuple):
    """What the target is compared with."""

    target: RunTarget
    repository: Repository | None = None  # None if the code is the same
    commit: str = ""


def check_out_base(target: RunTarget, revision: str) -> Base:
    """Nothing is written: only the sandbox of each run shows the revision's files."""
    try:
        repository = Repository(str(target.script.parent) if target.script else target.cwd)
    except GitError:
        repository = Repository(target.cwd)
    while (parent := repository.find_superproject()) and not is_within(
        target.cwd, [repository.root]
    ):
        repository = parent
    commit = repository.resolve_revision(revision)
    if target.script and repository.lacks_file(commit, str(target.script)):
        raise GitError(
            f"{revision} has no {format_path(str(target.script))}: name a later --base, or, to run "
            "this script on both sides, have git ignore it"
        )
    snapshot = repository.read_snapshot(commit)
    if path := next((path for path in snapshot if is_within(path, target.writable)), None):
        raise GitError(f"{format_path(path)} differs in {revision}, but is in a writable directory")
    target = replace(target, roots=get_outermost_paths([*target.roots, repository.root]))
    return Base(apply_snapshot(target, snapshot), repository, commit)


def check_diff(runner: SubprocessRunner, run_config: RunConfig, base: Base) -> list[Check]:
    runner.target = replace(runner.target, roots=base.target.roots)
    run_config, runs, check = _compare_plain_runs(runner, run_config, base.target)
    if check.verdict is Verdict.DIVERGED:
        short_config = _limit_to_divergence(run_config, runs, check)
        if repeat := _check_repeats(runner, short_config, base.target, runs):
            if repeat.agrees and run_config.shift_clock:
                return check_diff(runner, replace(run_config, shift_clock=False), base)
            reason = "the script does not repeat, so a difference between versions proves nothing"
            return [Check(DIFF, Verdict.INCONCLUSIVE, reason=reason), repeat]
        check = _explain_divergence(runner, run_config, short_config, base, check)
    elif check.verdict is Verdict.IDENTICAL:
        check = coverage.qualify_pass(check, runner, run_config, runs[0])
        if base.target == runner.target:
            check = replace(check, notes=(*check.notes, "nothing differs from the base"))
    elif runs[1].failure and not (runs[0].failure or runs[0].probe_error):
        if run_config.shift_clock and coverage.reads_clock(runs[1]):
            return check_diff(runner, replace(run_config, shift_clock=False), base)
        reason = f"the base does not run: {runs[1].failure.message}"
        check = replace(check, reason=reason, error=replace(runs[1].failure, code=None), notes=())
    if base.target.interpreter != runner.target.interpreter:
        versions = (
            side.interpreter.read_package_versions() for side in (runner.target, base.target)
        )
        check = replace(check, packages=find_changes(*versions))
    return [check]


def _compare_plain_runs(
    runner: SubprocessRunner, run_config: RunConfig, base: RunTarget
) -> tuple[RunConfig, tuple[Trace, Trace], Check]:
    runs = runner.run_twice(DIFF, run_config, second_target=base)
    check = compare_versions(*runs)
    is_printed = check.first_divergence and check.first_divergence.role == Role.PRINTED
    if is_printed and not run_config.fix_durations:  # it may be a timing
        return _compare_plain_runs(runner, replace(run_config, fix_durations=True), base)
    is_cut_short = runs[0].batches_per_step and run_config.record_results and not runs[0].has_ended
    if check.agrees and is_cut_short and not run_config.max_epoch_batches:
        config = get_truncated_config(run_config, runs[0])
        config, truncated_runs, truncated = _compare_plain_runs(runner, config, base)
        note = coverage.describe_truncated_check(truncated, config.max_epoch_batches or 0)
        if truncated.verdict is Verdict.DIVERGED:
            return config, truncated_runs, replace(truncated, notes=(note,))
        check = replace(check, notes=(*check.notes, note))
    return run_config, runs, check


def _limit_to_divergence(
    run_config: RunConfig, runs: tuple[Trace, Trace], check: Check
) -> RunConfig:
    run_config, divergence = replace(run_config, stop_at_divergence=False), check.first_divergence
    is_reachable = runs[0].has_steps and RunFlag.MULTI_STAGE not in runs[0].flags
    if divergence and divergence.role not in RESULT_ROLES and is_reachable:
        return replace(limit_steps(run_config, divergence.step + 2), record_results=False)
    return run_config


def _check_repeats(
    runner: SubprocessRunner, run_config: RunConfig, base: RunTarget, runs: tuple[Trace, Trace]
) -> Check | None:
    """Run each side again as the other variant. None if both give what they gave before."""
    base_runner = replace(runner, target=base)
    reruns = base_runner.run_twice(
        CPU_REPEAT, replace(run_config, is_rerun=True), second_target=runner.target
    )
    for side_runner, run, rerun in zip((runner, base_runner), runs, reversed(reruns), strict=True):
        if not compare_traces("", rerun, run).agrees:
            fresh_runs = side_runner.run_twice(CPU_REPEAT, run_config)
            repeat = check_repeat(CPU_REPEAT, side_runner, run_config, fresh_runs)
            if side_runner is base_runner and base != runner.target:
                causes = tuple(replace(cause, code=None) for cause in repeat.causes)
                repeat = replace(repeat, causes=causes, notes=("in the base", *repeat.notes))
            if not (repeat.agrees and compare_traces("", run, fresh_runs[1]).agrees):
                return repeat
            runner.launcher.disable_forking()  # the versions set up their libraries differently
    return None


def _explain_divergence(
    runner: SubprocessRunner,
    run_config: RunConfig,
    short_config: RunConfig,
    base: Base,
    plain: Check,
) -> Check:
    experiments = ChangeExperiments(runner, run_config)
    check = experiments.judge(runner.target, base.target, plain)
    if check.verdict is not Verdict.DIVERGED:
        return check
    notes = list(dict.fromkeys(plain.notes + check.notes))
    causes = tuple(_iter_causes(experiments, runner.target, base, short_config, notes))
    return replace(check, causes=causes, notes=tuple(notes))


def _iter_causes(
    experiments: ChangeExperiments,
    target: RunTarget,
    base: Base,
    short_config: RunConfig,
    notes: list[str],
) -> Iterator[Cause]:
    """Go from the base to the target by changing the code, the environment, and the arguments."""
    new_code = replace(base.target, replaced_files=())
    new_environment = target.replace_arguments(base.target.arguments)

    def diverges(new: RunTarget, old: RunTarget) -> bool:
        is_judged = (new, old) == (target, base.target)
        return new != old and (is_judged or experiments.judge(new, old).verdict is Verdict.DIVERGED)

    if base.repository and diverges(new_code, base.target):
        analyzer = CodeChangeAnalyzer(experiments, new_code, base.repository, base.commit)
        yield from analyzer.iter_causes()
        notes += analyzer.notes
    if diverges(new_environment, new_code):
        yield setup_changes.describe_environment_cause(
            experiments, new_environment, new_code, short_config
        )
    if diverges(target, new_environment):
        yield setup_changes.describe_argument_cause(experiments, target, new_environment)
