"""Tell rounding from a real difference. docs/portability.md states the method and its reasons."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.error_metrics import TensorError, iter_step_errors
from jaxcheck_runtime.comparison.precision import (
    CONTROL_FACTOR,
    KINK_TOLERANCE,
    PERTURBATIONS,
    get_perturbation,
)
from jaxcheck_runtime.protocol.element_types import get_real_dtype
from jaxcheck_runtime.protocol.trace import Role, RunFlag, Trace

# For an update that is off from the start and in nearly every step, which no flip explains.
_PERSISTENT_TOLERANCE, PERSISTENCE_STEP_COUNT, _MIN_PERSISTENT_COUNT = 3e-4, 10, 9
_MIN_SCALE_TOLERANCE = 0.003
_MAX_INPUT_TOLERANCE = 0.5
_MAX_CONTROL_ERROR = 0.5  # beyond this, a control's outputs are unrelated to the run's
_MIN_STABLE_SIZE = 16  # a smaller tensor may be a count or an accuracy, which moves in jumps
_GROWTH_PER_STEP = 30.0  # of an error, where steps do not start from the same weights
_CONTINUOUS_ROLES = (Role.INITIAL, Role.INPUT, Role.FORWARD, Role.LOSS, Role.BUFFER)
_GRADIENT_ROLES = (Role.GRADIENT, Role.PARAMETER, Role.OPTIMIZER, Role.RESULT, Role.COPY)
_SCALED_ROLES = (Role.GRADIENT, Role.PARAMETER)


class Judgement(NamedTuple):
    """The last fields of a `Difference`."""

    share: float
    max_ulps: int
    relative_error: float
    is_rounding: bool
    tolerance: float | None


def _is_given(error: TensorError) -> bool:
    """Whether the script supplies this tensor, so that no weight can change it."""
    return error.entry.role == Role.INITIAL or error.entry.name == "lr"


def _get_log_scales(errors: Iterable[TensorError], role: str) -> list[float]:
    return [
        error.log_scale
        for error in errors
        if error.entry.role == role
        and error.log_scale is not None
        and (error.is_update or role != Role.PARAMETER)
    ]


class _ControlErrors:
    """How far a perturbation at the compute precision moves each tensor, in the worst step."""

    def __init__(self, run_pairs: Sequence[tuple[Trace, Trace]], rank: int) -> None:
        self.by_tensor: dict[tuple[str, str], float] = defaultdict(float)
        self.scale_spreads: dict[str, float] = defaultdict(float)
        for base, control in run_pairs:
            if rank not in base.ranks or rank not in control.ranks:
                continue
            logs = base.ranks[rank].steps, control.ranks[rank].steps
            for errors in iter_step_errors(*logs, Strictness.ROUNDING):
                for error in errors.values():
                    key = error.entry.role, error.entry.name
                    self.by_tensor[key] = max(self.by_tensor[key], error.relative_error)
                for role in _SCALED_ROLES:
                    spread = median(map(abs, _get_log_scales(errors.values(), role) or [0.0]))
                    self.scale_spreads[role] = max(self.scale_spreads[role], spread)
        by_role = defaultdict(list)
        for (role_name, _), relative_error in self.by_tensor.items():
            by_role[role_name].append(relative_error)
        self.by_role = {role_name: median(errors) for role_name, errors in by_role.items()}

    def get_error(self, error: TensorError) -> float:
        role = error.entry.role
        return max(self.by_tensor.get((role, error.entry.name), 0.0), self.by_role.get(role, 0.0))


class ToleranceChecker:
    """Judges one rank. `controls` are pairs of a run and its perturbed counterpart."""

    def __init__(
        self, runs: tuple[Trace, Trace], controls: Sequence[tuple[Trace, Trace]], rank: int
    ) -> None:
        self._logs = runs[0].ranks[rank].steps, runs[1].ranks[rank].steps
        self._epsilon = get_perturbation(*runs)
        controls = [pair for pair in controls if RunFlag.PERTURBED in pair[1].flags]
        self._control = _ControlErrors(controls, rank) if controls else None
        self._is_anchored = all(RunFlag.ANCHORED in run.flags for run in runs)

    @property
    def can_judge(self) -> bool:
        errors = self._control.by_role if self._control else {}
        return errors.get(Role.FORWARD, errors.get(Role.LOSS, 0.0)) < _MAX_CONTROL_ERROR

    def judge(self, strictness: Strictness) -> list[dict[int, Judgement]]:
        """For each common step, by index in its pairs; none for a tensor without values."""
        steps = list(iter_step_errors(*self._logs, strictness))
        first_differing = next(
            (index for index, errors in enumerate(steps) if any(x.error for x in errors.values())),
            0,
        )
        has_feedback = not self._is_anchored and any(
            error.entry.role == Role.PARAMETER for errors in steps for error in errors.values()
        )
        rescaled_roles = self._find_rescaled_roles(
            steps[: first_differing + 1] if has_feedback else steps
        )
        is_refactored = strictness is Strictness.REFACTORED
        shifted_updates = self._find_shifted_updates(steps) if is_refactored else {}
        judgements: list[dict[int, Judgement]] = []
        for step_index, errors in enumerate(steps):
            drift_count = min(max(step_index - first_differing, 0), 16) if has_feedback else 0
            largest: dict[str, float] = defaultdict(float)
            for error in errors.values():
                largest[error.entry.role] = max(largest[error.entry.role], error.size)
            judgements.append({})
            for index, error in errors.items():
                tolerance = self._get_tolerance(error, largest[error.entry.role], drift_count)
                relative_error = error.relative_error
                if error.is_update:
                    tolerance = shifted_updates.get(error.entry.name, tolerance)
                if error.entry.role in rescaled_roles and error.log_scale:
                    tolerance = min(tolerance, rescaled_roles[error.entry.role])
                    relative_error = max(relative_error, abs(error.log_scale))
                is_rounding = error.has_same_nonfinite and relative_error <= tolerance
                is_rounding &= error.is_float or not error.share or tolerance > 0
                judgements[-1][index] = Judgement(
                    error.share, error.max_ulps, relative_error, is_rounding, tolerance
                )
        _excuse_isolated_jumps(steps, judgements)
        return judgements

    def _get_tolerance(self, error: TensorError, largest_size: float, drift_count: int) -> float:
        """As a fraction of the tensor's size."""
        role, epsilon = error.entry.role, self._epsilon
        own_epsilon = PERTURBATIONS.get(get_real_dtype(error.entry.dtype), 0.0)
        if _is_given(error):
            return CONTROL_FACTOR * own_epsilon
        if self._control:
            expected = self._control.get_error(error)
        elif not error.is_float:
            expected = 0.0
        else:
            expected = _assume_control_error(role, own_epsilon if role == Role.INPUT else epsilon)
            expected *= 1 if role == Role.INPUT else _GROWTH_PER_STEP**drift_count
        # The error of a few numbers varies more from run to run than that of many.
        factor = CONTROL_FACTOR * (1 + 4 / math.sqrt(max(error.entry.size, 1)))
        if role == Role.INPUT:
            return min(max(factor * expected, CONTROL_FACTOR * own_epsilon), _MAX_INPUT_TOLERANCE)
        if not error.is_float:
            return factor * expected if role == Role.RESULT else 0.0
        tolerance = max(factor * expected, CONTROL_FACTOR * max(epsilon, own_epsilon))
        if role in _GRADIENT_ROLES and epsilon > PERTURBATIONS["float64"]:
            tolerance = max(tolerance, KINK_TOLERANCE)
        # A gradient whose true value is zero, or a loss whose terms cancel, is all rounding.
        scale = {Role.GRADIENT: largest_size, Role.LOSS: 0.1}.get(Role(role), 0.0)
        return (
            max(tolerance, CONTROL_FACTOR * epsilon * scale / error.size)
            if error.size
            else tolerance
        )

    def _find_shifted_updates(self, steps: list[dict[int, TensorError]]) -> dict[str, float]:
        """On one machine, a small change of an optimizer's settings can be told from rounding."""
        tolerances, counts = {}, Counter[str]()
        for error in (x for errors in steps[:PERSISTENCE_STEP_COUNT] for x in errors.values()):
            if error.is_update and self._control and error.entry.size >= _MIN_STABLE_SIZE:
                expected = max(self._control.get_error(error), self._epsilon)
                tolerance = max(2 * CONTROL_FACTOR * expected, _PERSISTENT_TOLERANCE)
                tolerances[error.entry.name] = tolerance
                counts[error.entry.name] += error.relative_error > tolerance
        return {name: tolerances[name] for name in counts if counts[name] >= _MIN_PERSISTENT_COUNT}

    def _find_rescaled_roles(self, steps: list[dict[int, TensorError]]) -> dict[str, float]:
        """Rounding changes the direction of gradients and updates; a wrong rate, their length."""
        rescaled: dict[str, float] = {}
        for role in _SCALED_ROLES:
            per_step = [_get_log_scales(errors.values(), role) for errors in steps]
            scales = [median(log_scales) for log_scales in per_step if log_scales]
            spread = (
                self._control.scale_spreads[role] if self._control else math.sqrt(self._epsilon) / 4
            )
            tolerance = max(_MIN_SCALE_TOLERANCE, 2 * self._epsilon, 3 * spread)
            if scales and abs(median(scales)) > tolerance:
                rescaled[role] = tolerance
        return rescaled


def _assume_control_error(role: str, epsilon: float) -> float:
    """Without a control run, the errors of a ResNet-18, which magnifies rounding strongly."""
    if role in _CONTINUOUS_ROLES:
        return 10 * epsilon
    return (5 if role in _GRADIENT_ROLES else 0.5) * math.sqrt(epsilon)


def _excuse_isolated_jumps(
    steps: list[dict[int, TensorError]], judgements: list[dict[int, Judgement]]
) -> None:
    """A metric that is computed from predictions counts only if it is off in most steps."""
    metrics = [
        (error.entry.name, step_judgements, index)
        for errors, step_judgements in zip(steps, judgements, strict=True)
        for index, error in errors.items()
        if error.entry.role in (Role.LOSS, Role.RESULT)
        and error.entry.slot  # a result of a JAX program, whose meaning is unknown
        and error.has_same_nonfinite
        and (error.entry.size < _MIN_STABLE_SIZE or not error.is_float)
    ]
    balances: Counter[str] = Counter()
    for name, step_judgements, index in metrics:
        balances[name] += 1 if step_judgements[index].is_rounding else -1
    for name, step_judgements, index in metrics:
        if balances[name] >= 0:
            step_judgements[index] = step_judgements[index]._replace(is_rounding=True)
