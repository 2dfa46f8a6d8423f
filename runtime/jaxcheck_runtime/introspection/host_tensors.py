"""Read the bytes of a torch tensor or a JAX array, leaving it exactly as it was.

Neither framework is imported here: a value can only belong to one that is loaded already.
"""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

from jaxcheck_runtime.introspection import device_tensors
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.introspection.tensor_summary import HostTensor, from_bytes, from_numpy

# A longer list of numbers is one array. Stored traces have an entry for each item of a shorter one.
_MIN_ARRAY_LENGTH = 5001


def is_torch_tensor(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def is_jax_array(value: object) -> bool:
    """A concrete one: a tracer has no content."""
    value_type = type(value)
    is_array = value_type.__name__ in ("ArrayImpl", "PRNGKeyArray", "Ref")
    return is_array and value_type.__module__.startswith("jax")  # other libraries have a `Ref`


def is_tensor(value: object) -> bool:
    return is_jax_array(value) or is_torch_tensor(value)


def to_host_tensor(value: object) -> HostTensor | None:
    """None if it is no tensor, or one without content."""
    if is_jax_array(value):
        return _from_jax(value)
    return _from_torch(value) if is_torch_tensor(value) else None


def convert_numeric_value(value: object) -> HostTensor | None:
    """Like `to_host_tensor`, but also accepts numbers and NumPy arrays."""
    if is_numeric(value) or is_number_sequence(value, 1):
        if not (numpy := sys.modules.get("numpy")):
            return from_bytes(repr(value).encode())
        array = numpy.asarray(value)
        if array.dtype.hasobject:  # ragged, or integers beyond 64 bits
            leaves = ObjectSearch(lambda leaf: is_tensor(leaf) or is_numeric(leaf))
            return _concatenate_parts(
                [_from_object_element(leaf) for _, leaf in leaves.find_within("", array.tolist())]
            )
        return from_numpy(array) if array.dtype.itemsize else None
    return to_host_tensor(value)


def _from_object_element(value: object) -> HostTensor | None:
    return from_numpy(hex(value)) if type(value) is int else convert_numeric_value(value)


def is_number_sequence(value: Any, min_length: int) -> bool:
    is_sequence = type(value) in (list, tuple) and len(value) >= min_length
    return is_sequence and all(type(item) in (int, float) for item in value)


def is_numeric(value: object) -> bool:
    is_jax_literal = type(value).__name__ == "TypedNdArray"
    numpy = sys.modules.get("numpy")
    numpy_types = (numpy.ndarray, numpy.number) if numpy else ()
    return is_jax_literal or issubclass(type(value), (int, float, complex, *numpy_types))


def iter_host_tensors(name: str, value: object) -> Iterator[tuple[str, HostTensor]]:
    """All the tensors and numbers in a pytree, a module or any other container."""

    def is_leaf(item: object) -> bool:
        return is_tensor(item) or is_numeric(item) or is_number_sequence(item, _MIN_ARRAY_LENGTH)

    for leaf_name, leaf in ObjectSearch(is_leaf).find_within(name, value):
        if host_tensor := convert_numeric_value(leaf):
            yield leaf_name, host_tensor


def _from_jax(array: Any) -> HostTensor | None:
    for wrapped in ("_refs", "_buf", "_base_array"):  # inside a `Ref`, or a typed key
        array = getattr(array, wrapped, array)
    if type(array).__name__ != "ArrayImpl" or array.is_deleted():
        return None
    platform = next(iter(array.sharding.device_set)).platform
    # Shard by shard: another process may hold the rest, and `array` would cache a copy.
    shards = {str(shard.index): shard.data for shard in array.addressable_shards}
    # Each new shape costs a compilation, so only much larger arrays than torch's stay there.
    is_large = 32 * device_tensors.MIN_ELEMENT_COUNT <= array.size < 2**31
    is_local = (
        len(shards) == 1 and platform != "cpu" and sys.modules["jax"]._src.core.trace_state_clean()
    )
    if is_large and is_local and array.dtype.name in device_tensors.DTYPES:
        return device_tensors.JaxDeviceTensor(array.dtype.name, platform, *shards.values())
    if len(shards) <= 1:
        return next((from_numpy(shard, platform) for shard in shards.values()), None)
    parts = [from_numpy(shard, platform) for shard in shards.values()]
    if array.shape[0] == len(parts) and len({part.digest for part in parts}) == 1:
        return parts[0]  # `pmap` keeps a copy for each device, and their number may vary
    import numpy as np

    if not array.is_fully_addressable:
        return from_numpy(
            np.concatenate([np.asarray(value).ravel() for value in shards.values()]), platform
        )
    full_array = np.empty(array.shape, array.dtype)
    for shard in array.addressable_shards:
        full_array[shard.index] = np.asarray(shard.data)
    return from_numpy(full_array, platform)


def _from_torch(tensor: Any) -> HostTensor | None:
    torch = sys.modules["torch"]
    if torch.nn.parameter.is_lazy(tensor) or torch._C._functorch.is_functorch_wrapped_tensor(
        tensor
    ):
        return None
    if hasattr(tensor, "__tensor_flatten__"):  # a DTensor's shard, or a quantised weight's parts
        names = tensor.__tensor_flatten__()[0]
        return _concatenate_parts([to_host_tensor(getattr(tensor, name)) for name in names])
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        if tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
            return None
        if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
            return None
        is_plain = tensor.layout is torch.strided and not (tensor.is_quantized or tensor.is_nested)
        if is_plain and tensor.is_cpu and tensor.is_contiguous() and not tensor.is_complex():
            return _from_memory(tensor, "cpu")
        with torch._C._DisableFuncTorch():
            return _from_unusual_torch(torch, tensor.detach())


def _from_unusual_torch(torch: Any, tensor: Any) -> HostTensor | None:
    if tensor.is_nested:
        return _concatenate_parts([_from_torch(part) for part in tensor.unbind()])
    if tensor.is_quantized or tensor.is_mkldnn:
        return _from_torch(tensor.dequantize() if tensor.is_quantized else tensor.to_dense())
    if tensor.layout is not torch.strided:
        # The dense form of an embedding's gradient may not fit in memory.
        sparse = tensor.to_sparse_coo().cpu().coalesce()
        indices = sparse.indices().flatten().contiguous().view(sparse.dtype)
        return _from_memory(torch.cat([sparse.values().flatten(), indices]), tensor.device.type)
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        return None  # sharded training frees a parameter between uses
    dtype = str(tensor.dtype).removeprefix("torch.")
    is_large = tensor.numel() >= device_tensors.MIN_ELEMENT_COUNT
    if tensor.is_cuda and is_large and dtype in device_tensors.DTYPES:
        return device_tensors.TorchDeviceTensor(dtype, "cuda", tensor.resolve_neg())
    plain = tensor.cpu().resolve_conj().resolve_neg().contiguous()
    return _from_memory(plain, tensor.device.type)


def _from_memory(tensor: Any, device: str) -> HostTensor | None:
    """`Tensor.numpy()` would forbid the script to resize the tensor afterwards."""
    size = tensor.numel() * tensor.element_size()
    if size > tensor.untyped_storage().nbytes():
        return None
    memory: Any = (ctypes.c_char * size).from_address(tensor.data_ptr())
    memory.owner = tensor
    data = memory if size else b""
    return HostTensor(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), device, data)


def _concatenate_parts(parts: list[HostTensor | None]) -> HostTensor | None:
    host_tensors = [part for part in parts if part]
    if len(host_tensors) <= 1:
        return next(iter(host_tensors), None)
    data = b"".join(
        part.digest.encode() if isinstance(part, device_tensors.DeviceTensor) else part.data
        for part in host_tensors
    )
    return from_bytes(data, device=host_tensors[0].device)
