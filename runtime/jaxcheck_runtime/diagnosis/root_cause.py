"""Override candidate sources until two runs match, then drop each override that is not needed."""

from bisect import bisect_left
from typing import NamedTuple

from jaxcheck_runtime.diagnosis import messages
from jaxcheck_runtime.diagnosis.experiments import EXTRA_VARIANT_PAIRS, Experiments
from jaxcheck_runtime.diagnosis.minimize import minimize_candidates
from jaxcheck_runtime.protocol.overrides import STREAMS, KernelOverride, Override, Source
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RunFlag, Trace
from jaxcheck_runtime.report import Cause

_HOOKED_SOURCES = (Source.OS_ENTROPY, Source.CLOCK, Source.PROCESS_ID, Source.FILE_ORDER)
_UNHOOKED_SOURCES = (Source.HASH_ORDER, Source.ADDRESS_ORDER, Source.UNINITIALIZED_MEMORY)


class RootCause(NamedTuple):
    cause: Cause
    override: Override | None  # what removes it; None for an unknown cause
    location: SourceLocation | None


class RootCauseAnalyzer:
    def __init__(self, experiments: Experiments, first: Trace) -> None:
        self._experiments, self._first = experiments, first
        uses = experiments.observed_sources
        streams = [Override(use.source) for use in uses if use.source in STREAMS]
        entropy = [use for use in uses if use.source == Source.OS_ENTROPY]
        has_generator = RunFlag.UNSEEDED_GENERATOR in first.flags
        self._obvious = list(dict.fromkeys(streams + (entropy if has_generator else [])))
        self._is_torch = "jax" not in first.environment
        kernel_overrides = [KernelOverride.DETERMINISTIC]
        if first.devices <= {"cpu"}:
            kernel_overrides.append(KernelOverride.ONE_THREAD)
        elif self._is_torch:
            kernel_overrides.append(KernelOverride.CPU_FALLBACK)
        self._kernels = [Override(Source.KERNEL, None, kind) for kind in kernel_overrides]

    def find_causes(self) -> list[RootCause]:
        is_sufficient = self._experiments.is_reproducible_with
        if self._obvious and is_sufficient(self._obvious):
            required = minimize_candidates(self._obvious, is_sufficient)
        else:
            required = self._search_all_sources()
        if not required:
            return [self._describe_unknown_cause()]
        return [self._describe_cause(override, required) for override in required]

    def _search_all_sources(self) -> list[Override]:
        experiments = self._experiments
        likely, others = self._rank_candidates()
        candidates, min_size = likely + others, len(self._obvious) + 1
        required = minimize_candidates(candidates, experiments.is_reproducible_with, min_size)
        if not set(required) <= set(likely) and len(experiments.variant_pairs) == 1:
            # No evidence pointed to these, so the runs may have agreed by chance.
            experiments.variant_pairs += EXTRA_VARIANT_PAIRS
            if not experiments.is_reproducible_with(required):
                required = minimize_candidates(
                    candidates, experiments.is_reproducible_with, min_size
                )
        return required

    def _rank_candidates(self) -> tuple[list[Override], list[Override]]:
        """Those that the backward slice points to, and the others, each most likely first."""
        backward_slice = self._experiments.get_slice(self._obvious)
        uses = self._experiments.observed_sources
        located = [
            (Override(use.source) if use.source in STREAMS else use, use.location)
            for use in uses
            if use.location and use.source in (*_HOOKED_SOURCES, *STREAMS)
        ]
        scheduling = [Override(use.source) for use in uses if use.source == Source.SCHEDULING]
        suggested = list(map(Override, backward_slice.suggest_sources()))
        kernels = self._kernels if backward_slice.implicates_kernel else []
        may_race = RunFlag.RACY_OP in self._first.flags
        likely = [
            *self._obvious,
            *(override for override, location in located if backward_slice.begins_at(location)),
            *(
                override
                for override, location in located
                if backward_slice.passes_through(location)
            ),
            *(kernels + suggested + scheduling if may_race else suggested + scheduling + kernels),
        ]
        others = [
            *(override for override, _ in located),
            *map(Override, _UNHOOKED_SOURCES + STREAMS),
            *self._kernels,
        ]
        likely = list(dict.fromkeys(likely))
        return likely, [override for override in dict.fromkeys(others) if override not in likely]

    def _describe_unknown_cause(self) -> RootCause:
        overrides = [item for item in self._rank_candidates()[0] if item.source != Source.KERNEL]
        backward_slice = self._experiments.get_slice(overrides)
        if (
            not (backward_slice.origin or backward_slice.op)
            and self._experiments.trace_all_visits()
        ):
            backward_slice = self._experiments.get_slice(overrides)
        op = backward_slice.op
        cause = messages.describe_unknown_cause(backward_slice.origin, op)
        return RootCause(cause, None, backward_slice.origin or (op.location if op else None))

    def _describe_cause(self, override: Override, required: list[Override]) -> RootCause:
        source, experiments = Source(override.source), self._experiments
        if source is Source.KERNEL:
            return self._describe_kernel_cause(override, required)
        location = override.location or self._locate(override, required)
        cause = messages.describe_confirmed_cause(source, location, len(required))
        if source is Source.TORCH_RNG and location in experiments.evaluation_dropout:
            cause = messages.advise_evaluation_mode(cause)
        elif source in STREAMS:
            seed_calls = [call for call in experiments.seed_calls if call.source == source]
            cause = messages.point_at_seed_call(cause, seed_calls, self._first.user_files)
        return RootCause(cause, override, location)

    def _describe_kernel_cause(self, override: Override, required: list[Override]) -> RootCause:
        experiments, costs = self._experiments, dict[KernelOverride, str | None]()
        for kernel in self._kernels:
            kind = KernelOverride(kernel.kernel_override)
            if kind is KernelOverride.CPU_FALLBACK and kernel != override:
                continue  # nobody would choose it over deterministic kernels
            overrides = [*(other for other in required if other != override), kernel]
            costs[kind] = None
            if experiments.is_reproducible_with(overrides):
                seconds = experiments.step_seconds.get(frozenset(overrides))
                costs[kind] = messages.describe_step_cost(self._first.step_seconds, seconds)
        op = experiments.get_isolated_slice(override, required).op
        cause = messages.describe_kernel_cause(op, costs, self._is_torch, len(required))
        return RootCause(cause, override, op and op.location)

    def _get_use_locations(self, source: str) -> list[SourceLocation]:
        uses = self._experiments.observed_sources
        return [
            use.location
            for use in uses
            if use.source == source and use.location and use not in self._experiments.base_overrides
        ]

    def _locate(self, override: Override, required: list[Override]) -> SourceLocation | None:
        source, experiments = Source(override.source), self._experiments
        if source in STREAMS:
            location = self._find_first_relevant_draw(source, required)
            if not location and experiments.trace_all_visits():
                experiments.is_reproducible_with(required)  # which observes the remaining draws
                location = self._find_first_relevant_draw(source, required)
            return location or next(iter(self._get_use_locations(source)), None)
        if locations := self._get_use_locations(source):
            return next(filter(messages.takes_any_order, locations), locations[0])
        backward_slice = experiments.get_isolated_slice(override, required)
        if source in _UNHOOKED_SOURCES:
            if not backward_slice.find_source_location(source) and experiments.trace_all_visits():
                backward_slice = experiments.get_isolated_slice(override, required)
            return backward_slice.find_source_location(source) or backward_slice.origin
        return backward_slice.origin

    def _find_first_relevant_draw(
        self, source: Source, required: list[Override]
    ) -> SourceLocation | None:
        """The seed belongs before the first statement whose random draw makes the runs differ."""
        locations = self._get_use_locations(source)

        def is_relevant(last_index: int) -> bool:
            released = (Override(source, location) for location in locations[: last_index + 1])
            return not self._experiments.is_reproducible_with(required, released)

        # If every draw was attributed and no other is relevant, the last needs no experiment.
        tested_count = len(locations) - (source not in self._experiments.unattributed_streams)
        if tested_count > 0 and is_relevant(0):
            return locations[0]
        index = bisect_left(
            range(tested_count), True, lo=min(1, max(tested_count, 0)), key=is_relevant
        )
        return locations[index] if index < len(locations) else None
