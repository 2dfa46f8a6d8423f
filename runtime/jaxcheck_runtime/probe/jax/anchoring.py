"""Give each of JAX's gradient computations the initial weights, perturbed in a control run."""

from collections.abc import Container, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state.anchoring import AnchorNoise
from jaxcheck_runtime.protocol.trace import RunFlag

_MAX_UPDATE_FRACTION = 0.5  # a new batch is further than this from the previous one
_noise = AnchorNoise(
    lambda signs, shape, size: size * np.frombuffer(signs, np.int8).astype("f").reshape(shape)
)


def _read_array(array: Any) -> NDArray[Any] | None:
    is_readable = type(array).__name__ == "ArrayImpl" and array.is_fully_addressable
    if not (is_readable and jax.numpy.issubdtype(array.dtype, jax.numpy.floating)):
        return None
    return np.array(array, np.float64 if array.dtype == np.float64 else np.float32)


class WeightAnchors:
    """For one gradient function, whose arguments go by their index."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._anchors: dict[int, NDArray[Any]] = {}
        self._previous: dict[int, NDArray[Any]] = {}  # what the script last passed

    def substitute(
        self, arguments: Sequence[Any], weight_indices: Sequence[int], carried: Container[int]
    ) -> list[Any]:
        """`carried` holds the indices of the arguments that the previous call returned."""
        substituted = list(arguments)
        for index in weight_indices:
            if (values := _read_array(arguments[index])) is None:
                continue
            previous, self._previous[index] = self._previous.get(index), values
            if self._recorder.step == 1 or previous is None:
                self._anchors.setdefault(
                    index, values if values.any() else _noise.get_zero_offset(values.shape)
                )
            elif index in carried or _is_small_update(previous, values):
                values = self._anchors[index]
                self._recorder.emit_event_once("flag", RunFlag.ANCHORED)
            if size := self._recorder.run_config.perturbation:
                key = index, self._recorder.step
                values = values + values * _noise.get_perturbation(values.shape, size, key)
                self._recorder.emit_event_once("flag", RunFlag.PERTURBED)
            array = arguments[index]
            # A copy, since the program may donate its argument.
            substituted[index] = jax.device_put(np.array(values, array.dtype), array.sharding)
        return substituted


def _is_small_update(previous: NDArray[Any], values: NDArray[Any]) -> bool:
    """Tells a weight that was updated outside the program from a batch of the same shape."""
    distance = np.linalg.norm(values - previous)
    return bool(distance <= _MAX_UPDATE_FRACTION * np.linalg.norm(previous) or values.ndim < 2)
