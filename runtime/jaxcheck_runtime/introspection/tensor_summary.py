"""Reduce a tensor to a digest and, for judging closeness, to a few of its values."""

import math
import struct
import sys
from array import array
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from jaxcheck_runtime.introspection import torch_kernels
from jaxcheck_runtime.protocol.digests import compute_digest
from jaxcheck_runtime.protocol.element_types import get_format_code
from jaxcheck_runtime.protocol.sampling import get_sample_indices
from jaxcheck_runtime.protocol.trace import Entry

_WORD_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


class HostTensor:
    """A tensor's bytes in main memory, whichever framework it came from."""

    def __init__(self, dtype: str, shape: Sequence[int], device: str, data: Any) -> None:
        self.dtype, self.shape, self.device = dtype, shape, device
        self.data = memoryview(data).cast("B")

    @property
    def digest(self) -> str:
        return compute_digest(self.data)

    @property
    def starts_with_nan(self) -> bool:
        return math.prod(self.shape) > 0 and math.isnan(self.get_first_values(1)[0])

    def get_first_values(self, count: int) -> Sequence[float]:
        code = get_format_code(self.dtype)
        data = self.read_prefix(count)
        values = struct.unpack(f"{len(data) // struct.calcsize(code)}{code}", data)
        if self.dtype == "bfloat16":
            return array("f", array("I", [bits << 16 for bits in values]).tobytes())
        return values

    def read_prefix(self, count: int) -> bytes:
        return bytes(self.data[: count * struct.calcsize(get_format_code(self.dtype))])

    def read_sample(self) -> bytes:
        code = _WORD_CODES[struct.calcsize(get_format_code(self.dtype))]
        words = self.data.cast(code)  # type: ignore[call-overload]
        return array(code, map(words.__getitem__, get_sample_indices(len(words)))).tobytes()

    def compute_sketch(self) -> bytes:
        if "numpy" not in sys.modules:  # torch does not require it
            return torch_kernels.compute_sketch(torch_kernels.view_bytes(self.data, self.dtype))
        from jaxcheck_runtime.protocol.element_arrays import compute_sketch

        return compute_sketch(self.data, self.dtype)


def from_numpy(value: Any, device: str = "cpu") -> HostTensor:
    import numpy as np

    values = np.asarray(value)
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    return HostTensor(values.dtype.name, values.shape, device, data)


def from_bytes(data: bytes, dtype: str = "bytes", device: str = "cpu") -> HostTensor:
    element_count = len(data) // struct.calcsize(get_format_code(dtype))
    return HostTensor(dtype, (element_count,), device, data)


def summarize_tensor(
    role: str, name: str, host_tensor: HostTensor, record_samples: bool, slot: str = ""
) -> Entry:
    entry = Entry(role, name, host_tensor.dtype, list(host_tensor.shape), host_tensor.digest, slot)
    if not record_samples:
        return entry
    sample, sketch = host_tensor.read_sample(), host_tensor.compute_sketch()
    return entry._replace(sample=b64encode(sample).decode(), sketch=b64encode(sketch).decode())
