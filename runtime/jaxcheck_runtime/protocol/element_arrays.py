"""A tensor's bytes as NumPy arrays. The probe imports this only where NumPy is installed."""

import math
from base64 import b64decode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcheck_runtime.protocol.element_types import get_format_code
from jaxcheck_runtime.protocol.sampling import BLOCK_SIZE, SKETCH_SIZE, get_signs

Floats = NDArray[np.float64]


def decode_elements(text: str, dtype: str) -> NDArray[Any]:
    return np.frombuffer(b64decode(text), get_format_code(dtype))


def convert_to_floats(values: NDArray[Any], dtype: str) -> Floats:
    if dtype == "bfloat16":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)


def compute_sketch(data: memoryview, dtype: str) -> bytes:
    """Signed sums over every element, then the count of those that are not finite.

    The distance between two sketches estimates the distance between the whole tensors, so a
    change that the sample misses, such as one row of an embedding, still shows.
    """
    values, sketch = np.frombuffer(data, get_format_code(dtype)), np.zeros(SKETCH_SIZE + 1)
    for block_index in range(math.ceil(values.size / BLOCK_SIZE)):
        block = convert_to_floats(
            values[block_index * BLOCK_SIZE : (block_index + 1) * BLOCK_SIZE], dtype
        )
        if not (is_finite := np.isfinite(block)).all():
            block[~is_finite] = 0.0
            sketch[-1] += block.size - is_finite.sum()
        block *= np.frombuffer(get_signs(block.size, block_index), np.int8)
        if block.size % SKETCH_SIZE:
            block = np.pad(block, (0, -block.size % SKETCH_SIZE))
        sketch[:-1] += block.reshape(-1, SKETCH_SIZE).sum(axis=0)
    return sketch.tobytes()
