"""Check that a run which is preempted and restarted equals one that is not."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from jaxcheck_runtime.call_stack import format_location, format_path
from jaxcheck_runtime.checks.coverage import report_nan_weights
from jaxcheck_runtime.checks.repeat import check_repeat
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.comparison.resumed import compare_resumed
from jaxcheck_runtime.diagnosis import messages
from jaxcheck_runtime.diagnosis.minimize import minimize_candidates
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import FILE_TIME_RESOLUTION_SECONDS, RunConfig
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import Save, Trace
from jaxcheck_runtime.report import CPU_REPEAT, RESUME, Cause, Check, Verdict
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner

_MAX_CHECKPOINT_COUNT = 4
_NO_CHECKPOINT = (
    "the script saved no checkpoint that another step followed, in {} steps: make it save sooner, "
    "or raise --max-time"
)
_NOT_READ = (
    "the restarted script did not read {}: give the arguments that make it resume as --resume-args"
)


class _Restart(NamedTuple):
    save: Save
    runner: SubprocessRunner  # whose runs start from the preempted run's files
    run_config: RunConfig
    trace: Trace
    check: Check


def check_resume(
    runner: SubprocessRunner, requested_config: RunConfig, resume_arguments: Sequence[str]
) -> list[Check]:
    plain_config = replace(requested_config, record_results=False)
    # A preempted run's last step has extra entries, which must not stop the other run.
    run_config = replace(plain_config, record_saves=True, stop_at_divergence=False)
    state_path = str(runner.launcher.create_shared_path())
    # The first checkpoint is usually the one to test, so that run need not wait for the other.
    preempted_config = replace(
        run_config, state_path=state_path, preempt_from_step=1, variant=1, shift_clock=False
    )
    (straight, preempted), restarter = runner.keep_files(
        lambda keeper: keeper.run_pair("straight through", run_config, preempted_config)
    )
    if not (check := compare_traces(RESUME, straight, preempted)).agrees:
        return _explain_unrepeatable(runner, plain_config, straight) or [check]
    restarts: list[_Restart] = []
    # The script may resume from another file than the first that it saves.
    for save in _list_checkpoints(straight):
        if restarts or preempted.steps != save.step or not preempted.saves:
            state_path = str(runner.launcher.create_shared_path())
            preempted, restarter = _preempt(runner, preempted_config, save, state_path)
            if not (check := compare_traces(RESUME, straight, preempted)).agrees:
                return _explain_unrepeatable(runner, plain_config, straight) or [check]
        command = *runner.target.command, *resume_arguments
        restarter.target = replace(runner.target, command=command)
        resumed_config = replace(run_config, state_path=state_path)
        restarts.append(_restart(restarter, resumed_config, straight, preempted, save))
        if restarts[-1].trace.file_reads or restarts[-1].check.agrees:
            del restarts[:-1]
            break
    if not restarts:
        return [Check(RESUME, Verdict.INCONCLUSIVE, reason=_NO_CHECKPOINT.format(straight.steps))]
    save, restarter, resumed_config, resumed, check = restarts[0]
    if check.verdict is not Verdict.DIVERGED:
        return [report_nan_weights(check, requested_config, straight) if check.agrees else check]
    if (
        not resumed.file_reads
        and compare_resumed("", straight, replace(resumed, flags=preempted.flags), 0).agrees
    ):
        return [
            Check(RESUME, Verdict.INCONCLUSIVE, reason=_NOT_READ.format(format_path(save.path)))
        ]
    if unrepeatable := _explain_unrepeatable(runner, plain_config, straight):
        return unrepeatable
    load = resumed.file_reads[0].location if resumed.file_reads else None
    causes = _find_lost_state(restarter, resumed_config, straight, save, load)
    if not causes and save.is_mid_epoch:
        resumed_config = replace(resumed_config, carries_streams_late=True)
        causes = _find_lost_state(restarter, resumed_config, straight, save, load)
    unproven = messages.describe_cause(
        Source.UNRESTORED_ITERATION_STATE, load or save.location, None
    )
    return [replace(check, causes=tuple(causes or [unproven]))]


def _list_checkpoints(straight: Trace) -> list[Save]:
    """One save of each file. The middle of an epoch also tests the position in the data."""
    by_file: dict[tuple[SourceLocation, str], Save] = {}
    for save in sorted(straight.saves, key=lambda save: not save.is_mid_epoch):
        if max(save.step, save.update_count + 1) <= straight.steps:
            by_file.setdefault((save.location, re.sub(r"\d+", "", save.path)), save)
    by_step: dict[int, Save] = {}
    for save in by_file.values():
        by_step.setdefault(save.step, save)
    return list(by_step.values())[:_MAX_CHECKPOINT_COUNT]


def _preempt(
    runner: SubprocessRunner, run_config: RunConfig, save: Save, state_path: str
) -> tuple[Trace, SubprocessRunner]:
    run_config = replace(run_config, steps=save.step, preempt_from_step=save.step)
    run_config = replace(run_config, max_seconds=None, state_path=state_path)
    return runner.keep_files(lambda keeper: keeper.run("until the checkpoint", run_config))


def _restart(
    runner: SubprocessRunner, run_config: RunConfig, straight: Trace, preempted: Trace, save: Save
) -> _Restart:
    save_time = next((other for other in preempted.saves if other.step == save.step), save).time
    run_config = replace(
        run_config,
        # One more shows a step that is taken twice.
        steps=straight.steps - save.update_count + straight.has_ended,
        max_seconds=None,
        record_saves=False,
        new_files_since=save_time - FILE_TIME_RESOLUTION_SECONDS,
        step_offset=save.update_count,
    )
    resumed = runner.run("resumed", replace(run_config, state_path=""))
    # A later read is that of the best weights, for a final evaluation.
    resumed.file_reads = [read for read in resumed.file_reads if read.step == 1]
    check = compare_resumed(RESUME, straight, resumed, save.update_count)
    saved = f"{format_location(save.location)} had saved {format_path(save.path)}"
    note = f"preempted after step {save.update_count}, when {saved}"
    return _Restart(save, runner, run_config, resumed, replace(check, notes=(note,)))


def _explain_unrepeatable(
    runner: SubprocessRunner, run_config: RunConfig, straight: Trace
) -> list[Check]:
    if straight.failure or straight.probe_error:
        return []
    again = runner.run(CPU_REPEAT, replace(run_config, variant=1))
    if compare_traces("", straight, again).verdict is not Verdict.DIVERGED:
        return []
    reason = "the script does not repeat, so a resumed run cannot be expected to match"
    repeat = check_repeat(CPU_REPEAT, runner, run_config, (straight, again))
    return [Check(RESUME, Verdict.INCONCLUSIVE, reason=reason), repeat]


def _find_lost_state(
    restarter: SubprocessRunner,
    run_config: RunConfig,
    straight: Trace,
    save: Save,
    load: SourceLocation | None,
) -> list[Cause]:
    """Carry over all state that differs, and then as little of it as makes the runs match."""

    @cache
    def run_with(names: tuple[str, ...]) -> Trace:
        return restarter.run("carrying state over", replace(run_config, carried_state=names))

    lost_state = run_with(()).lost_state  # with no name given, every item is carried

    def is_sufficient(names: list[str]) -> bool:
        trace = run_with(() if len(names) == len(lost_state) else tuple(sorted(names)))
        return compare_resumed("", straight, trace, save.update_count).agrees

    if not (lost_state and is_sufficient(list(lost_state))):
        return []
    # An unseeded stream that nothing draws from differs too, and is the least likely cause.
    candidates = sorted(
        lost_state,
        key=lambda name: (
            name in ("random", "numpy.random"),
            lost_state[name] == Source.UNRESTORED_ITERATION_STATE,
            lost_state[name] == Source.UNRESTORED_SCHEDULER_STATE,
        ),
    )
    required = minimize_candidates(candidates, is_sufficient)
    proof = f"with only {', '.join(required)} carried over, the resumed run is identical"
    return [
        messages.describe_lost_state(
            Source(source),
            [name for name in required if lost_state[name] == source],
            save.location,
            load,
            run_with(()).restore_location,
            proof,
        )
        for source in dict.fromkeys(lost_state[name] for name in required)
    ]
