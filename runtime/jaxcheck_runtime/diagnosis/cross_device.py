"""Compare a run with one on other hardware or settings, and explain what is more than rounding."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from jaxcheck_runtime.comparison.alignment import Strictness, get_present_entry, pair_step
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.comparison.precision import get_perturbation, get_precision
from jaxcheck_runtime.diagnosis import messages
from jaxcheck_runtime.diagnosis.minimize import minimize_candidates
from jaxcheck_runtime.diagnosis.source_code import find_pattern
from jaxcheck_runtime.protocol.overrides import Override, Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import Role, RunFlag, Trace
from jaxcheck_runtime.report import Cause, Check, Verdict

_PRECISION_SETTING = re.compile(
    r"allow_tf32|matmul_precision|fp32_precision|autocast\(|mixed_precision|\bprecision *="
)
_DEFAULT_ANCHORED_STEP_COUNT = 20
_MIN_ERROR_REDUCTION = 8


@dataclass
class Side:
    """One device or setting: its plain run, and further runs on it, each made at most once."""

    plain: Trace
    run_config: RunConfig
    start_run: Callable[[RunConfig], Trace]
    _traces: dict[RunConfig, Trace] = field(default_factory=dict)

    @property
    def reduces_precision(self) -> bool:
        """By a mode that can be turned off, rather than by the types of its arrays."""
        flags, uses_torch = self.plain.flags, "torch" in self.plain.environment
        return RunFlag.TF32 in flags or (RunFlag.HALF_PRECISION in flags and uses_torch)

    def rerun(self, overrides: tuple[Override, ...], run_config: RunConfig) -> Trace:
        if not self.reduces_precision:
            overrides = tuple(item for item in overrides if item.source != Source.PRECISION)
        run_config = replace(
            run_config,
            overrides=overrides,
            hide_accelerator=self.run_config.hide_accelerator,
            use_one_core=self.run_config.use_one_core,
        )
        if run_config not in self._traces:
            self._traces[run_config] = self.start_run(run_config)
        return self._traces[run_config]


class CrossDeviceAnalyzer:
    def __init__(self, name: str, reference: Side, candidate: Side, strictness: Strictness) -> None:
        self._name, self._strictness = name, strictness
        self._reference, self._candidate = reference, candidate
        self._plain_check = compare_traces(name, reference.plain, candidate.plain, strictness)
        self._latest_candidate = candidate.plain

    def check(self) -> Check:
        plain = self._plain_check
        if not plain.differences:
            return plain
        check = latest = self._compare_with(())
        if check.verdict not in (Verdict.CLOSE, Verdict.DIVERGED):
            return check
        overrides: tuple[Override, ...] = ()
        causes, arithmetic = [], None
        if check.verdict is Verdict.DIVERGED and (found := self._find_core_count_uses()):
            overrides = tuple(found)
            latest = self._compare_with(overrides)
            proof = f"with the same count on both sides, the runs are {latest.verdict}"
            causes += [
                messages.describe_cause(Source.CORE_COUNT, use.location, proof) for use in found
            ]
        if latest.verdict is Verdict.DIVERGED and (outcome := self._share_random_numbers(latest)):
            latest, cause = outcome
            overrides, arithmetic = (Override(Source.DEVICE_RNG),), latest.verdict
            causes.append(cause)
        if precision_cause := self._find_precision_cause(latest, overrides):
            causes.append(precision_cause)
        notes = check.notes
        if RunFlag.SKIPPED_UPDATE in self._candidate.plain.flags ^ self._reference.plain.flags:
            notes += ("on one side, a gradient scaler skipped updates while it lowered its scale",)
        return replace(
            check,
            causes=tuple(causes),
            arithmetic=arithmetic,
            differences=latest.differences,
            notes=notes,
        )

    def _get_anchored_config(self) -> RunConfig:
        run_config = replace(
            self._reference.run_config,
            anchor_weights=True,
            record_samples=True,
            record_results=False,
            stop_at_divergence=False,
            limit_first_step=False,
        )
        if run_config.steps or RunFlag.MULTI_STAGE in self._reference.plain.flags:
            return run_config
        plain = self._plain_check
        needed = (plain.differences[0].step, self._find_first_input_difference())
        step_count = min(plain.steps or 0, max(_DEFAULT_ANCHORED_STEP_COUNT, *needed))
        return replace(run_config, steps=step_count, max_seconds=None) if step_count else run_config

    def _find_first_input_difference(self) -> int:
        """The data can first differ long after rounding did, as in an epoch's last batch."""
        rank = min(self._reference.plain.ranks)
        logs = [side.plain.ranks[rank].steps for side in (self._reference, self._candidate)]
        for index in range(min(map(len, logs))):
            pairs, unequal = pair_step(logs[0], logs[1], index, Strictness.EXACT)
            if any(get_present_entry(pairs[i]).role == Role.INPUT for i in unequal):
                return index + 1
        return 0

    def _compare_with(self, overrides: tuple[Override, ...]) -> Check:
        """Start each step from the same weights, and derive the tolerance from a control run."""
        run_config, sides = self._get_anchored_config(), (self._reference, self._candidate)
        first, second = (side.rerun(overrides, run_config) for side in sides)
        self._latest_candidate = second
        check = compare_traces(self._name, first, second, self._strictness)
        if check.verdict is Verdict.IDENTICAL and not overrides:
            # The bits differ only at trained weights, so the plain runs themselves are measured.
            run_config = replace(run_config, anchor_weights=False)
            first, second = (side.rerun(overrides, run_config) for side in sides)
            check = compare_traces(self._name, first, second, self._strictness)
            return check if check.differences else self._plain_check
        if not check.differences:
            return check
        # The coarser side shows which tensors are only noise. An accelerator is also faster.
        is_coarser = get_perturbation(second) > get_perturbation(first)
        side, base = (
            (sides[1], second)
            if is_coarser or second.devices != first.devices
            else (sides[0], first)
        )
        control = side.rerun(
            overrides, replace(run_config, perturbation=get_perturbation(first, second))
        )
        controls = [] if control.failure or control.probe_error else [(base, control)]
        return compare_traces(self._name, first, second, self._strictness, controls)

    def _find_core_count_uses(self) -> list[Override]:
        uses = [
            use for use in self._candidate.plain.observed_sources if use.source == Source.CORE_COUNT
        ]
        if not (uses and self._candidate.run_config.use_one_core):
            return []
        return minimize_candidates(uses, lambda subset: self._compare_with(tuple(subset)).agrees)

    def _share_random_numbers(self, before: Check) -> tuple[Check, Cause] | None:
        first, second = self._reference.plain, self._candidate.plain
        may_differ = self._strictness is Strictness.RESHAPED or first.devices != second.devices
        if not (may_differ and "torch" in second.environment):
            return None
        check = self._compare_with((Override(Source.DEVICE_RNG),))
        uses = self._latest_candidate.observed_sources
        draws = [use.location for use in uses if use.source == Source.DEVICE_RNG]
        if check.steps is None or not (draws or check.agrees):
            return None
        proof = f"with the same random numbers on both sides, the runs are {check.verdict}"
        location = next(filter(None, draws), None)
        return check, messages.describe_cause(
            Source.DEVICE_RNG, location, proof if _has_improved(before, check) else None
        )

    def _find_precision_cause(self, before: Check, overrides: tuple[Override, ...]) -> Cause | None:
        sides = self._reference, self._candidate
        is_same_precision = get_precision(sides[0].plain) == get_precision(sides[1].plain)
        if not any(side.reduces_precision for side in sides) or (
            before.agrees and is_same_precision
        ):
            return None
        check = self._compare_with((*overrides, Override(Source.PRECISION)))
        if not _has_improved(before, check):
            return None
        proof = (
            f"at full precision the runs are {check.verdict}, and the typical error falls "
            f"from {before.typical_error:.0e} to {check.typical_error:.0e}"
        )
        location = find_pattern(_PRECISION_SETTING, self._candidate.plain.user_files)
        uses_autocast = any(RunFlag.HALF_PRECISION in side.plain.flags for side in sides)
        return messages.describe_precision_cause(location, proof, uses_autocast)


def _has_improved(before: Check, after: Check) -> bool:
    if after.agrees and not before.agrees:
        return True
    return (
        after.steps is not None
        and _MIN_ERROR_REDUCTION * after.typical_error < before.typical_error
    )
