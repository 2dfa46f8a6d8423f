"""Summarize a large tensor on its accelerator, since a copy to the host would dominate a step.

Samples and sketches are those of `tensor_summary`, up to the rounding of their sums. The digest is
another function, so it equals only the digest of a tensor on the same kind of device.
"""

import functools
import math
import sys
import threading
from typing import Any

from jaxcheck_runtime.introspection import torch_kernels
from jaxcheck_runtime.introspection.tensor_summary import HostTensor
from jaxcheck_runtime.protocol.digests import compute_digest
from jaxcheck_runtime.protocol.sampling import (
    BLOCK_SIZE,
    SKETCH_SIZE,
    get_sample_indices,
    get_signs,
)

MIN_ELEMENT_COUNT = 1 << 17  # below this, a copy is faster than the kernel launches
DTYPES = ("float32", "float16", "bfloat16")
_thread = threading.local()


def is_summarizing() -> bool:
    """Whether the JAX program that this thread is running is one of this module's."""
    return getattr(_thread, "is_summarizing", False)


class DeviceTensor(HostTensor):
    """Has no `data`: each summary is computed when it is asked for."""

    def __init__(self, dtype: str, device: str, array: Any) -> None:
        self.dtype, self.shape, self.device = dtype, tuple(array.shape), device
        self._array = array


class TorchDeviceTensor(DeviceTensor):
    @functools.cached_property
    def digest(self) -> str:
        return compute_digest(torch_kernels.hash_chunks(self._array))

    def read_prefix(self, count: int) -> bytes:
        return torch_kernels.gather_elements(self._array, slice(count))

    def read_sample(self) -> bytes:
        indices = get_sample_indices(math.prod(self.shape))
        return torch_kernels.gather_elements(self._array, indices)

    def compute_sketch(self) -> bytes:
        return torch_kernels.compute_sketch(self._array)


def _hash_jax_array(array: Any) -> Any:
    """Without 64-bit integers a linear hash collides easily, so the bits are mixed first."""
    jax = sys.modules["jax"]
    uint32 = jax.numpy.uint32
    words = array.reshape(-1).view(f"uint{8 * array.dtype.itemsize}").astype(uint32)
    mixed = words + jax.lax.iota(uint32, words.size) * uint32(0x9E3779B9)
    sums = []
    for multiplier in (0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F):
        mixed = (mixed ^ (mixed >> 15)) * uint32(multiplier)
        sums.append((mixed ^ (mixed >> 13)).sum())
    return jax.numpy.stack(sums)


def _gather_jax_array(array: Any, indices: Any) -> Any:
    return array.reshape(-1)[indices]


def _sketch_jax_array(array: Any, signs: Any) -> Any:
    jnp = sys.modules["jax"].numpy
    blocks = jnp.pad(array.reshape(-1).astype("float32"), (0, -array.size % BLOCK_SIZE)).reshape(
        -1, BLOCK_SIZE
    )
    rotated = signs[(jnp.arange(BLOCK_SIZE) - jnp.arange(len(blocks))[:, None]) % BLOCK_SIZE]
    signed = jnp.where(jnp.isfinite(blocks), blocks, 0) * rotated.astype("float32")
    nonfinite_counts = (~jnp.isfinite(blocks)).sum(1, keepdims=True).astype("float32")
    return jnp.concatenate(
        [signed.reshape(len(blocks), -1, SKETCH_SIZE).sum(1), nonfinite_counts], 1
    )


@functools.cache
def _compile(function: Any) -> Any:
    return sys.modules["jax"].jit(function)


class JaxDeviceTensor(DeviceTensor):
    def _run(self, function: Any, *operands: Any) -> Any:
        jax, numpy = sys.modules["jax"], sys.modules["numpy"]
        _thread.is_summarizing = True
        try:
            with jax.disable_jit(False), jax.transfer_guard("allow"), jax.debug_nans(False):
                arrays = (numpy.array(operand, numpy.int32) for operand in operands)
                return numpy.asarray(_compile(function)(self._array, *arrays))
        finally:
            _thread.is_summarizing = False

    @functools.cached_property
    def digest(self) -> str:
        return compute_digest(self._run(_hash_jax_array).tobytes())

    def read_prefix(self, count: int) -> bytes:
        return bytes(self._run(_gather_jax_array, range(count)).tobytes())

    def read_sample(self) -> bytes:
        indices = get_sample_indices(math.prod(self.shape))
        return bytes(self._run(_gather_jax_array, indices).tobytes())

    def compute_sketch(self) -> bytes:
        block_sums = self._run(_sketch_jax_array, memoryview(get_signs(BLOCK_SIZE, 0)).cast("b"))
        return bytes(block_sums.sum(axis=0, dtype="float64").tobytes())
