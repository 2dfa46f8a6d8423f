"""Check that a run repeats on one device, and find out why if it does not."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from jaxcheck_runtime.checks import coverage
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.diagnosis import source_code
from jaxcheck_runtime.diagnosis.experiments import EXTRA_VARIANT_PAIRS, Experiments
from jaxcheck_runtime.diagnosis.root_cause import RootCause, RootCauseAnalyzer
from jaxcheck_runtime.diagnosis.set_iteration import iterates_over_a_set
from jaxcheck_runtime.protocol.overrides import STREAMS, Override, Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RESULT_ROLES, Role, RunFlag, Trace
from jaxcheck_runtime.report import Check, Verdict
from jaxcheck_runtime.runners.base import Runner

# As fractions of `max_seconds`.
_EXTRA_RUN_FRACTION, _TRUNCATED_RUN_FRACTION = 0.25, 0.5
_TRUNCATED_EPOCH_STEP_COUNT = 2


class _Outcome(NamedTuple):
    """A comparison, with the configuration and the runs that gave it."""

    check: Check
    run_config: RunConfig
    runs: tuple[Trace, Trace]
    variant: int = 1  # of the second run


def check_repeat(
    name: str, runner: Runner, run_config: RunConfig, runs: tuple[Trace, Trace]
) -> Check:
    if (
        runs[1].failure
        and not runs[0].failure
        and run_config.shift_clock
        and coverage.reads_clock(runs[1])
    ):
        return _repeat_with_true_clock(name, runner, run_config)
    first_outcome = outcome = _compare_runs(name, runner, run_config, runs)
    reported: list[RootCause] = []
    accepted: list[RootCause] = []
    while outcome.check.verdict is Verdict.DIVERGED:
        divergence = outcome.check.first_divergence
        experiments = Experiments(
            runner, outcome.run_config, outcome.runs, divergence, outcome.variant
        )
        causes = RootCauseAnalyzer(experiments, outcome.runs[0]).find_causes()
        if run_config.shift_clock and any(map(_may_be_caused_by_shift, causes)):
            return _repeat_with_true_clock(name, runner, run_config)
        new_overrides = []
        for cause in causes:
            if cause.override and source_code.is_accepted(cause.cause.source, cause.location):
                accepted.append(cause)
                new_overrides.append(_narrow_override(cause.override, cause.location))
            else:
                first_outcome = first_outcome if reported else outcome
                reported.append(cause)
                new_overrides += [cause.override] if cause.override else []
        is_new = len(set(new_overrides) - set(run_config.overrides)) == len(causes)
        if not is_new or (reported and experiments.covers_whole_run(new_overrides)):
            break
        # Another cause may act later than the experiments went, or behind an accepted one.
        run_config = replace(run_config, overrides=(*run_config.overrides, *new_overrides))
        outcome = _compare_runs(name, runner, run_config, runner.run_twice(name, run_config))
    notes = tuple(map(coverage.describe_accepted_cause, accepted))
    if reported:
        causes_found = tuple(cause.cause for cause in reported)
        return replace(
            first_outcome.check, causes=causes_found, notes=first_outcome.check.notes + notes
        )
    check = replace(outcome.check, notes=outcome.check.notes + notes)
    if check.verdict is Verdict.IDENTICAL:
        return coverage.qualify_pass(check, runner, run_config, outcome.runs[0])
    return check


def _narrow_override(override: Override, location: SourceLocation | None) -> Override:
    """An accepted draw must not hide the other draws from its stream."""
    return Override(override.source, location) if override.source in STREAMS else override


def _may_be_caused_by_shift(cause: RootCause) -> bool:
    """The script compares the time with one from outside, such as a file's or a deadline."""
    location = cause.location
    return cause.cause.source is Source.CLOCK and bool(
        location and source_code.compares_times(location)
    )


def _repeat_with_true_clock(name: str, runner: Runner, run_config: RunConfig) -> Check:
    run_config = replace(run_config, shift_clock=False)
    return check_repeat(name, runner, run_config, runner.run_twice(name, run_config))


def _compare_runs(
    name: str, runner: Runner, run_config: RunConfig, runs: tuple[Trace, Trace]
) -> _Outcome:
    """Compare two runs. If they agree, make the further runs that could still disagree."""
    outcome = _discount_timings(runner, _Outcome(compare_traces(name, *runs), run_config, runs))
    if outcome.check.verdict is not Verdict.IDENTICAL:
        return outcome
    for extra in _iter_extra_outcomes(runner, outcome):
        if extra.check.verdict is not Verdict.IDENTICAL:
            return extra
    if not runs[0].has_ended and runs[0].batches_per_step and run_config.record_results:
        return _compare_truncated_runs(runner, outcome)
    return outcome


def _discount_timings(runner: Runner, outcome: _Outcome) -> _Outcome:
    """A result that is equal once durations are fixed is a timing, or is reported by a timer."""
    divergence = outcome.check.first_divergence
    if not divergence or divergence.role not in RESULT_ROLES or outcome.run_config.fix_durations:
        return outcome
    if divergence.role == Role.EVALUATION and not divergence.excerpts:
        return outcome  # both runs have this output, and no timing changes what a model returns
    run_config = replace(outcome.run_config, fix_durations=True)
    runs = runner.run_twice("telling timings from results", run_config, (0, outcome.variant))
    check = compare_traces(outcome.check.name, *runs)
    if check.verdict is Verdict.IDENTICAL:
        check = replace(check, notes=(*check.notes, f"what differs at {divergence.at} is a timing"))
    elif check.verdict is not Verdict.DIVERGED:
        return outcome
    return _Outcome(check, run_config, runs, outcome.variant)


def _scale_time_limit(run_config: RunConfig, fraction: float) -> RunConfig:
    return replace(
        run_config, max_seconds=run_config.max_seconds and fraction * run_config.max_seconds
    )


def _iter_extra_outcomes(runner: Runner, outcome: _Outcome) -> Iterator[_Outcome]:
    """Two runs may agree on a coin toss, on the order of a small set, or on who wins a race."""
    name, run_config, first = outcome.check.name, outcome.run_config, outcome.runs[0]
    may_race = RunFlag.RACY_OP in first.flags
    random_sources = {use.source for use in first.observed_sources if use.source in STREAMS}
    if RunFlag.UNSEEDED_GENERATOR in first.flags:
        random_sources.add(Source.OS_ENTROPY)
    random_sources -= {override.source for override in run_config.overrides}
    if not (random_sources or may_race or any(map(iterates_over_a_set, first.user_files))):
        return
    shorter_config = _scale_time_limit(run_config, _EXTRA_RUN_FRACTION)
    for variants in EXTRA_VARIANT_PAIRS:
        runs = runner.run_twice(f"{name}, extra runs", shorter_config, variants, may_race)
        for variant, run in zip(variants, runs, strict=True):
            extra = _Outcome(compare_traces(name, first, run), run_config, (first, run), variant)
            yield _discount_timings(runner, extra)


def get_truncated_config(run_config: RunConfig, trace: Trace) -> RunConfig:
    """Short epochs reach the later epochs, and the evaluation, of a script that runs for hours."""
    return replace(
        _scale_time_limit(run_config, _TRUNCATED_RUN_FRACTION),
        max_epoch_batches=_TRUNCATED_EPOCH_STEP_COUNT * trace.batches_per_step,
    )


def _compare_truncated_runs(runner: Runner, outcome: _Outcome) -> _Outcome:
    check, run_config = outcome.check, get_truncated_config(outcome.run_config, outcome.runs[0])
    runs = runner.run_twice(f"{check.name}, with short epochs", run_config)
    truncated = _discount_timings(
        runner, _Outcome(compare_traces(check.name, *runs), run_config, runs)
    )
    note = coverage.describe_truncated_check(truncated.check, run_config.max_epoch_batches or 0)
    if truncated.check.verdict is Verdict.DIVERGED:
        return truncated._replace(check=replace(truncated.check, notes=(note,)))
    return outcome._replace(check=replace(check, notes=(*check.notes, note)))
