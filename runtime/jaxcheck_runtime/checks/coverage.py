"""Say what a pass does not cover, and withhold the pass where that could change the verdict."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from jaxcheck_runtime.call_stack import format_location, get_location_fields
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.diagnosis import messages, source_code
from jaxcheck_runtime.diagnosis.root_cause import RootCause
from jaxcheck_runtime.diagnosis.set_iteration import iterates_over_a_set
from jaxcheck_runtime.protocol.overrides import STREAMS, Override, Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import CaughtError, Failure, RunFlag, Trace
from jaxcheck_runtime.report import Check, Verdict
from jaxcheck_runtime.runners.base import Runner

# Returns the draws that static analysis knows to be unseeded, and able to reach a result.
DrawFinder = Callable[[Trace], Iterable[Override]]
_BROAD_HANDLER = re.compile(r"^\s*except\b(\s*:|.*(Exception|(OS|IO|Runtime|NotFound|Value)Error))")


def qualify_pass(check: Check, runner: Runner, run_config: RunConfig, trace: Trace) -> Check:
    errors = trace.caught_errors or _find_silenced_errors(runner, run_config, trace)
    if error := next((error for error in errors if not error.has_trained), None):
        reason = f"the script did not train, and went on after this error: {error.message}"
        failure = Failure(error.message, *get_location_fields(error.location))
        return replace(check, verdict=Verdict.INCONCLUSIVE, reason=reason, error=failure)
    notes = [*check.notes, *_iter_notes(run_config, trace)]
    notes += [f"the script went on after this error: {error.message}" for error in errors]
    if _depends_on_exported_hash_seed(runner, run_config, trace):
        notes.append("the result depends on PYTHONHASHSEED, which is set in the environment")
    return report_nan_weights(replace(check, notes=tuple(notes)), run_config, trace)


def report_nan_weights(check: Check, run_config: RunConfig, trace: Trace) -> Check:
    """`check` is a pass, which stands only if `run_config` asks for a number of steps."""
    nan_steps = [rank.nan_step for rank in trace.ranks.values() if rank.nan_step]
    if not nan_steps:
        return check
    message = f"the weights are NaN from step {min(nan_steps)}, which hides any later difference"
    if run_config.record_results:
        return replace(check, verdict=Verdict.INCONCLUSIVE, reason=message)
    return replace(check, notes=(*check.notes, message))


def _find_silenced_errors(runner: Runner, run_config: RunConfig, trace: Trace) -> list[CaughtError]:
    """Only the statement tracer sees an exception whose handler prints nothing."""
    if trace.has_steps or not source_code.find_pattern(_BROAD_HANDLER, trace.user_files):
        return []
    traced_config = replace(run_config, trace_statements=True)
    return runner.run("looking for a caught error", traced_config).caught_errors


def _depends_on_exported_hash_seed(runner: Runner, run_config: RunConfig, trace: Trace) -> bool:
    if run_config.set_hash_seed or not any(map(iterates_over_a_set, trace.user_files)):
        return False
    other_config = replace(run_config, set_hash_seed=True, shift_clock=False)
    runs = runner.run_twice("varying PYTHONHASHSEED", other_config, (2, 4))
    return any(compare_traces("", trace, run).verdict is Verdict.DIVERGED for run in runs)


def _iter_notes(run_config: RunConfig, trace: Trace) -> Iterator[str]:
    overridden = {override.source for override in run_config.overrides}
    for source in dict.fromkeys(Source(use.source) for use in trace.observed_sources):
        if source in STREAMS and source not in overridden:
            stream = messages.STREAM_NAMES[source]
            yield f"{stream} was drawn unseeded, to no effect on what was compared"
    if RunFlag.IDLE_OPTIMIZER in trace.flags and not trace.has_ended:
        option = "--steps" if run_config.steps else "--max-time"
        yield f"an optimizer had not yet taken a step; raise {option} to cover it"
    if RunFlag.COMPILED_LOOP in trace.flags and trace.step_location:
        location = format_location(trace.step_location)
        yield f"a step here is one call of the compiled loop at {location}"


def reads_clock(trace: Trace) -> bool:
    return any(use.source == Source.CLOCK for use in trace.observed_sources)


def describe_accepted_cause(root_cause: RootCause) -> str:
    location = f" at {format_location(root_cause.location)}" if root_cause.location else ""
    return f"{root_cause.cause.source}{location} is accepted by a comment, and was overridden"


def describe_truncated_check(check: Check, batch_count: int) -> str:
    prefix = f"with each epoch cut to {batch_count} batches"
    if check.verdict is Verdict.DIVERGED:
        return f"the difference shows {prefix}; the full run had not reached it"
    if not (check.agrees and check.coverage):
        return f"later epochs are not covered: {prefix}, the script stops with: {check.reason}"
    extent = (
        "to the script's end" if check.coverage.ended else f"for {check.coverage.epochs} epochs"
    )
    return f"{prefix}, two more runs are identical {extent}"


def report_unreached_draws(check: Check, trace: Trace, find_unseeded_draws: DrawFinder) -> Check:
    if not (check.agrees and trace.has_results) or trace.has_ended:
        return check
    seeded_streams = {call.source for call in trace.seed_calls}
    causes = tuple(
        messages.describe_cause(Source(draw.source), draw.location, None)
        for draw in find_unseeded_draws(trace)
        if draw.source not in seeded_streams
        and not source_code.is_accepted(draw.source, draw.location)
    )
    if not causes:
        return check
    reason = (
        f"identical for {check.steps} steps, but the script had not ended, and an unseeded draw "
        "can reach its results"
    )
    return replace(check, verdict=Verdict.INCONCLUSIVE, reason=reason, causes=causes)
