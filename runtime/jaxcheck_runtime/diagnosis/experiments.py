"""Rerun a script that diverged, with overrides or with tracing, as far as its divergence."""

from collections.abc import Iterable
from dataclasses import replace

from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.diagnosis.backward_slice import BackwardSlice
from jaxcheck_runtime.protocol.overrides import STREAMS, Override
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RESULT_ROLES, RankTrace, RunFlag, Trace
from jaxcheck_runtime.report import Divergence, Verdict
from jaxcheck_runtime.runners.base import Runner

EXTRA_VARIANT_PAIRS = ((2, 3), (4, 5))  # for when one pair of runs may agree by chance
_MIN_STEP_COUNT = 3
_SHORT_SCRIPT_STEP_COUNT = 100  # a script that ends within this many is always rerun to its end
_TRACING_SLOWDOWN = 4


def _limit_to_divergence(
    run_config: RunConfig, first: Trace, divergence: Divergence | None
) -> RunConfig:
    is_in_results = divergence is not None and divergence.role in RESULT_ROLES
    limited = replace(
        run_config,
        record_samples=False,
        stop_at_divergence=True,
        fix_durations=is_in_results,
        max_seconds=run_config.max_seconds and _TRACING_SLOWDOWN * run_config.max_seconds,
    )
    # A step limit would halt the first stage, before a later one or a final evaluation begins.
    is_reachable = first.has_steps and RunFlag.MULTI_STAGE not in first.flags
    is_short = first.has_ended and (is_in_results or first.steps <= _SHORT_SCRIPT_STEP_COUNT)
    if run_config.steps or not divergence or not is_reachable or is_short:
        return limited
    return replace(limited, steps=max(divergence.step, _MIN_STEP_COUNT))


class Experiments:
    """Each outcome is cached. Overrides are added to those of `run_config`."""

    def __init__(
        self,
        runner: Runner,
        run_config: RunConfig,
        runs: tuple[Trace, Trace],
        divergence: Divergence | None,
        variant: int,
    ) -> None:
        """`variant` is the second run's. If it is above 1, earlier ones agreed with the first."""
        self._runner, self._first, self._divergence = runner, runs[0], divergence
        self._whole_run_config, self.base_overrides = run_config, run_config.overrides
        self._run_config = _limit_to_divergence(run_config, runs[0], divergence)
        if variant == 1:  # the first two hash seeds are known to diverge
            self._run_config = replace(self._run_config, hash_seed_count=2)
        self.variant_pairs = [(0, variant), *(EXTRA_VARIANT_PAIRS if variant > 1 else ())]
        self.observed_sources = list(
            dict.fromkeys(runs[0].observed_sources + runs[1].observed_sources)
        )
        self.unattributed_streams: set[str] = set()  # drawn where the tracer was not looking
        self.seed_calls: list[Override] = []
        self.evaluation_dropout: set[SourceLocation] = set()
        self.step_seconds: dict[frozenset[Override], float | None] = {}
        self._wholly_identical: set[frozenset[Override]] = set()
        self._outcomes: dict[object, bool] = {}
        self._slices: dict[frozenset[Override], BackwardSlice] = {}

    def covers_whole_run(self, overrides: Iterable[Override]) -> bool:
        """Whether an experiment with these has compared all that the check itself compares."""
        is_limited = self._run_config.steps != self._whole_run_config.steps
        return not is_limited and frozenset(overrides) in self._wholly_identical

    def trace_all_visits(self) -> bool:
        """Stop limiting the visits to each statement. Returns whether they were limited."""
        was_limited = not self._run_config.trace_all_visits
        self._run_config = replace(self._run_config, trace_all_visits=True)
        self._slices.clear()
        return was_limited

    def _run(
        self, purpose: str, run_config: RunConfig, pair: tuple[int, int]
    ) -> tuple[Trace, Trace]:
        run_config = replace(run_config, overrides=self.base_overrides + run_config.overrides)
        may_race = RunFlag.RACY_OP in self._first.flags  # a race needs all the cores
        runs = self._runner.run_twice(purpose, run_config, pair, sequential=may_race)
        self.observed_sources = list(
            dict.fromkeys(self.observed_sources + runs[0].observed_sources)
        )
        self.seed_calls += runs[0].seed_calls
        self.evaluation_dropout |= runs[0].evaluation_dropout
        self.unattributed_streams |= {
            use.source
            for use in runs[0].observed_sources
            if use.source in STREAMS and not use.location and use in run_config.overrides
        }
        return runs

    def is_reproducible_with(
        self, overrides: Iterable[Override], released_draws: Iterable[Override] = ()
    ) -> bool:
        run_config = replace(
            self._run_config,
            overrides=tuple(sorted(overrides, key=str)),
            released_draws=tuple(released_draws),
        )
        return all(self._is_identical(run_config, pair) for pair in self.variant_pairs)

    def _is_identical(self, run_config: RunConfig, pair: tuple[int, int]) -> bool:
        if (run_config, pair) not in self._outcomes:
            sources = ", ".join(sorted({override.source for override in run_config.overrides}))
            first, second = self._run(f"overriding {sources}", run_config, pair)
            check = compare_traces("", first, second)
            self.step_seconds[frozenset(run_config.overrides)] = first.step_seconds
            # An override that ends the training before the divergence has fixed nothing.
            is_reached = first.has_steps == self._first.has_steps and (
                first.has_ended
                or not (self._divergence and first.has_steps)
                or (check.steps or 0) >= self._divergence.step
            )
            if check.verdict is Verdict.IDENTICAL and not run_config.released_draws:
                self._wholly_identical.add(frozenset(run_config.overrides))
            elif not run_config.fix_durations:  # the divergence to explain is in the training state
                check = compare_traces("", replace(first, has_results=False), second)
            self._outcomes[run_config, pair] = check.verdict is Verdict.IDENTICAL and is_reached
        return self._outcomes[run_config, pair]

    def get_slice(self, overrides: Iterable[Override]) -> BackwardSlice:
        key = frozenset(overrides)
        # Both traces must reach the same statement, so neither is stopped early.
        run_config = replace(
            self._run_config, overrides=tuple(key), trace_statements=True, stop_at_divergence=False
        )
        for pair in self.variant_pairs if key not in self._slices else ():
            runs = self._run("tracing the difference", run_config, pair)
            divergence = compare_traces("", *runs).first_divergence
            rank = divergence.rank if divergence else min(runs[0].ranks, default=0)
            self._slices[key] = BackwardSlice(*(run.ranks.get(rank, RankTrace([])) for run in runs))
            if divergence:
                break
        return self._slices[key]

    def get_isolated_slice(self, override: Override, required: list[Override]) -> BackwardSlice:
        """From runs in which every required override but this one is applied."""
        others = set(required) - {override}
        usable = (
            backward_slice
            for overrides, backward_slice in self._slices.items()
            if others <= overrides and override not in overrides
        )
        return next(usable, None) or self.get_slice(others)
