"""Summarize a tensor with torch's own ops: on an accelerator, or where NumPy is not installed."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from jaxcheck_runtime.protocol import sampling
from jaxcheck_runtime.protocol.element_types import get_format_code, get_real_dtype
from jaxcheck_runtime.protocol.sampling import BLOCK_SIZE, SKETCH_SIZE

_Result = TypeVar("_Result")
_CHUNK_SIZE = 64 * BLOCK_SIZE  # bounds the temporary memory


def suspend_torch_modes(function: Callable[..., _Result]) -> Callable[..., _Result]:
    @functools.wraps(function)
    def call(*args: Any) -> _Result:
        native = sys.modules["torch"]._C
        with (
            native.DisableTorchFunction(),
            native._DisableTorchDispatch(),
            native._DisableFuncTorch(),
        ):
            return function(*args)

    return call


@suspend_torch_modes
def copy_to_bytes(tensor: Any) -> bytes:
    tensor = tensor.cpu().contiguous()
    return ctypes.string_at(tensor.data_ptr(), tensor.nbytes)


@suspend_torch_modes
def view_bytes(data: Any, dtype: str) -> Any:
    torch = sys.modules["torch"]
    is_known = get_format_code(dtype) != "B"
    torch_dtype = getattr(torch, get_real_dtype(dtype) if is_known else "uint8")
    if not data:
        return torch.zeros(0, dtype=torch_dtype)
    is_writable = not memoryview(data).readonly  # torch warns of any other buffer
    return torch.frombuffer(data if is_writable else bytearray(data), dtype=torch_dtype)


@functools.cache
def _get_multipliers(device: Any) -> Any:
    """The noise of `sampling`, made odd, in arithmetic that wraps as uint64 does."""
    noise = sys.modules["torch"].arange(1, _CHUNK_SIZE + 1, device=device)
    for _ in range(sampling.NOISE_ROUND_COUNT):
        noise *= sampling.NOISE_MULTIPLIER - 2**64
        noise ^= (noise >> sampling.NOISE_SHIFT) & (2 ** (64 - sampling.NOISE_SHIFT) - 1)
    return noise | 1


@functools.cache
def _get_signs(device: Any) -> Any:
    return view_bytes(sampling.get_signs(BLOCK_SIZE, 0), "int8").to(device).double()


@suspend_torch_modes
def hash_chunks(tensor: Any) -> bytes:
    """Sums of the tensor's bits, each multiplied by a fixed random number for its index."""
    torch, multipliers = sys.modules["torch"], _get_multipliers(tensor.device)
    words = tensor.reshape(-1).view(torch.int32 if tensor.element_size() == 4 else torch.int16)
    sums = [(chunk * multipliers[: len(chunk)]).sum() for chunk in words.split(_CHUNK_SIZE)]
    return copy_to_bytes(torch.stack(sums))


@suspend_torch_modes
def gather_elements(tensor: Any, indices: slice | list[int]) -> bytes:
    return copy_to_bytes(tensor.reshape(-1)[indices])


@suspend_torch_modes
def compute_sketch(tensor: Any) -> bytes:
    """That of `element_arrays`, up to the rounding of its sums."""
    torch, signs = sys.modules["torch"], _get_signs(tensor.device)
    sketch = signs.new_zeros(SKETCH_SIZE + 1)
    for chunk_index, chunk in enumerate(tensor.reshape(-1).split(_CHUNK_SIZE)):
        width = min(BLOCK_SIZE, SKETCH_SIZE * (len(chunk) // SKETCH_SIZE + 1))
        blocks = torch.constant_pad_nd(chunk.double(), (0, -len(chunk) % width)).view(-1, width)
        columns, rows = (torch.arange(n, device=tensor.device) for n in (width, len(blocks)))
        rotations = rows[:, None] + chunk_index * (_CHUNK_SIZE // BLOCK_SIZE)
        signed = blocks.nan_to_num(0.0, 0.0, 0.0) * signs[(columns - rotations) % BLOCK_SIZE]
        sketch[:-1] += signed.view(-1, SKETCH_SIZE).sum(0)
        sketch[-1] += (~blocks.isfinite()).sum()
    return copy_to_bytes(sketch)
