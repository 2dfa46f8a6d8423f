"""The values from which a step starts when weights are anchored.

Training magnifies rounding from step to step. So that two devices can be compared at any length,
each step starts again from the initial weights, while the data and the optimizer go on.
"""

import math
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar
from zlib import crc32

from jaxcheck_runtime.protocol.sampling import get_signs

_Array = TypeVar("_Array")
_ZERO_WEIGHT_OFFSET = 2.0**-7


class AnchorNoise(Generic[_Array]):
    def __init__(self, convert_signs: Callable[[bytearray, Sequence[int], float], _Array]) -> None:
        """`convert_signs` makes a float32 array of a shape from int8 signs, times a magnitude."""
        self._convert_signs = convert_signs

    def get_zero_offset(self, shape: Sequence[int]) -> _Array:
        """Replaces an all-zero weight, which would hide everything that it multiplies."""
        return self.get_perturbation(shape, _ZERO_WEIGHT_OFFSET, "offset")

    def get_perturbation(self, shape: Sequence[int], size: float, key: object) -> _Array:
        """What a control run adds to a weight, as a fraction of it. `key` selects the signs."""
        signs = get_signs(math.prod(shape), crc32(repr((tuple(shape), key)).encode()))
        return self._convert_signs(signs, shape, size)
