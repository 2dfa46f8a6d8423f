"""Measure how far apart the tensors of two runs are, from their samples and sketches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcheck_runtime.comparison.alignment import Strictness, pair_entries
from jaxcheck_runtime.protocol.element_arrays import Floats, convert_to_floats, decode_elements
from jaxcheck_runtime.protocol.element_types import EPSILON, get_real_dtype
from jaxcheck_runtime.protocol.trace import Entry, Pair, Role


@dataclass
class TensorError:
    """One tensor in two runs. A weight with a known starting value is measured by its update."""

    entry: Entry
    size: float  # these two are root mean squares, or medians for an update
    error: float
    share: float  # of the sampled elements that differ
    max_ulps: int
    log_scale: float | None  # the logarithm of the ratio of the two norms
    has_same_nonfinite: bool
    is_update: bool = False

    @property
    def relative_error(self) -> float:
        return self.error / self.size if self.size else 0.0

    @property
    def is_float(self) -> bool:
        return get_real_dtype(self.entry.dtype) in EPSILON


def _compute_rms(values: Floats) -> float:
    return float(np.linalg.norm(values)) / math.sqrt(max(values.size, 1))


def _compute_log_scale(left: Floats, right: Floats) -> float | None:
    norms = _compute_rms(left), _compute_rms(right)
    return math.log(norms[1] / norms[0]) if all(norms) and math.isfinite(sum(norms)) else None


def _count_ulps(left: NDArray[Any], right: NDArray[Any], dtype: str) -> NDArray[Any]:
    if get_real_dtype(dtype) not in EPSILON:
        return np.abs(left.astype(np.float64) - right.astype(np.float64)).clip(left != right)
    # As signed integers, floats of one sign are in order.
    signed = [sample.view(f"i{sample.itemsize}").astype(np.int64) for sample in (left, right)]
    lowest = np.int64(-(1 << 8 * left.itemsize - 1))
    first, second = (np.where(bits < 0, lowest - bits, bits) for bits in signed)
    return (np.maximum(first, second) - np.minimum(first, second)).view(np.uint64)


def measure_pair(pair: Pair, starts: Pair = (None, None)) -> TensorError | None:
    """None if the two have no values to compare. `starts` are a weight's values before its step."""
    reference, candidate = pair
    if not (reference and candidate and reference.sketch and candidate.sketch):
        return None
    if reference.content[:2] != candidate.content[:2]:
        return None
    entries = [entry for entry in (*pair, *starts) if entry]
    whole_samples = [decode_elements(entry.sample, entry.dtype) for entry in entries]
    length = min(map(len, whole_samples))
    samples = whole_samples[0][:length], whole_samples[1][:length]
    left, right = (convert_to_floats(sample, reference.dtype) for sample in samples)
    sketches = [decode_elements(entry.sketch, "float64") for entry in (reference, candidate)]
    is_finite = np.isfinite(left) & np.isfinite(right)
    has_same_nonfinite = np.array_equal(left[~is_finite], right[~is_finite], equal_nan=True)
    left, right = np.where(is_finite, left, 0.0), np.where(is_finite, right, 0.0)
    size, error = max(_compute_rms(left), _compute_rms(right)), _compute_rms(left - right)
    if length < reference.size:
        root_count = math.sqrt(reference.size)
        size = max(size, float(np.linalg.norm(sketches[0][:-1])) / root_count)
        error = max(error, float(np.linalg.norm(sketches[0][:-1] - sketches[1][:-1])) / root_count)
    ulps = _count_ulps(*samples, reference.dtype)
    measured = TensorError(
        reference,
        size,
        error,
        float(np.mean(ulps > 0)) if length else 0.0,
        int(ulps.max(initial=0)),
        _compute_log_scale(left, right),
        has_same_nonfinite and bool(sketches[0][-1] == sketches[1][-1]),
    )
    if measured.is_float and all(start and start.size == reference.size for start in starts):
        origins = [convert_to_floats(whole_samples[i][:length], entries[i].dtype) for i in (2, 3)]
        _measure_update(
            measured, left, right, [np.where(is_finite, origin, 0.0) for origin in origins]
        )
    return measured


def _measure_update(
    measured: TensorError, left: Floats, right: Floats, origins: list[Floats]
) -> None:
    """Medians, because Adam turns the rounding of a gradient near zero into a full step."""
    updates = left - origins[0], right - origins[1]
    magnitudes = np.maximum(abs(updates[0]), abs(updates[1]))
    if not (has_moved := magnitudes > 0).any():
        return
    spacing = EPSILON[get_real_dtype(measured.entry.dtype)] * np.maximum(abs(left), abs(right))
    gaps = (abs(updates[0] - updates[1]) - spacing).clip(0)
    measured.size = float(np.median(magnitudes[has_moved]))
    measured.error = float(np.median(gaps[has_moved]))
    measured.log_scale = _compute_log_scale(*updates)
    measured.is_update = True


def iter_step_errors(
    reference: Sequence[Sequence[Entry]],
    candidate: Sequence[Sequence[Entry]],
    strictness: Strictness,
) -> Iterator[dict[int, TensorError]]:
    """For each common step, the errors by their index in the step's pairs."""
    # By name, for each run: the value from which a weight's next update starts.
    weights: tuple[dict[str, Entry], dict[str, Entry]] = {}, {}

    def remember(steps: tuple[Sequence[Entry], Sequence[Entry]], role: Role) -> None:
        for values, step in zip(weights, steps, strict=True):
            values.update({entry.name: entry for entry in step if entry.role == role})

    for steps in zip(reference, candidate, strict=False):
        remember(steps, Role.INITIAL)
        errors, updated_names = {}, set()
        for index, pair in enumerate(pair_entries(*steps, strictness)):
            starts: Pair = None, None
            if (
                pair[0]
                and pair[1]
                and pair[0].role == Role.PARAMETER
                and pair[0].name not in updated_names
            ):
                starts = weights[0].get(pair[0].name), weights[1].get(pair[1].name)
                updated_names.add(pair[0].name)
            if error := measure_pair(pair, starts):
                errors[index] = error
        remember(steps, Role.PARAMETER)
        yield errors
