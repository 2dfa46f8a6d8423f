"""The device and dtype of what torch's functions, methods and layers return."""

from msgspec.structs import replace

from jaxcheck_checkers.domain import tensor_types
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import attributes, tracing
from jaxcheck_checkers.interpreter.device_literals import record_device_mismatch
from jaxcheck_checkers.interpreter.model_registry import family_model, method_model, model
from jaxcheck_checkers.library_specs import devices
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.library_specs.devices import TORCH_TENSOR_LAYERS

_NO_TENSOR = parse_name_set(
    "load save is_tensor numel finfo iinfo initial_seed no_grad autocast typename"
)
_ELEMENTWISE = parse_name_set(
    "sin cos exp log sqrt abs sigmoid tanh relu softmax clamp triu tril flatten"
    " unsqueeze flip cumsum repeat_interleave"
)


def _get_keyword_node(call: ExternalCall, name: str) -> ir.Node | None:
    return call.node.keywords.get(name) if type(call.node) is ir.Call else None


def _get_keyword_device(call: ExternalCall, default: str) -> str:
    device = call.get_argument(None, "device")
    return (
        default
        if device is None
        else tensor_types.classify_device(device, _get_keyword_node(call, "device"))
    )


@family_model(lambda name: name.rpartition(".")[0] in ("torch", "torch.nn.functional"))
def model_tensor_function(call: ExternalCall) -> v.Value | None:
    name, first = call.name.rpartition(".")[2], call.first
    if name in _NO_TENSOR or name[0].isupper() or name.startswith(("is_", "get_", "are_", "set_")):
        return None
    if (
        call.frame.trace.is_torch
        and max(map(ops.get_trace_level, call.arguments.values()), default=0) > 0
    ):
        return tracing.create_array(call.frame, call.arguments.values())
    if call.name in devices.TENSOR_FACTORIES or name in ("from_numpy", "as_tensor"):
        return _create_tensor(call, name)
    if call.name in devices.SAME_DEVICE_CALLS:
        return _combine_arguments(call)
    if type(first) is v.Tensor and name.endswith("_like"):
        dtype = call.get_argument(None, "dtype")
        return v.Tensor(
            _get_keyword_device(call, first.device),
            tensor_types.classify_dtype(dtype) if dtype else first.dtype,
            first.has_dimensions,
        )
    if type(first) is v.Tensor and name in _ELEMENTWISE:
        return first
    return get_moved_result(call) or v.TENSOR


def get_moved_result(call: ExternalCall) -> v.Tensor | None:
    """Return a tensor on the device of the first argument, if that may be an accelerator."""
    first = call.first
    is_moved = type(first) is v.Tensor and first.device not in ("", tensor_types.CPU)
    return v.Tensor(first.device) if type(first) is v.Tensor and is_moved else None


def _create_tensor(call: ExternalCall, name: str) -> v.Tensor:
    first, given = call.first, call.get_argument(None, "dtype")
    is_from_data = name in ("tensor", "as_tensor", "from_numpy")
    # Data may be a tensor, whose device is kept.
    is_host_data = name == "from_numpy" or type(first) in (v.NumpyArray, v.Container, v.Constant)
    is_cpu = (is_host_data or not is_from_data) and not call.scope.guards & Guard.DEFAULT_DEVICE
    dtype = "float64" if first == v.NumpyArray(True) and is_from_data else ""
    if is_from_data:
        has_dimensions = name == "from_numpy" or type(first) is v.Container
    else:
        has_dimensions = (
            v.Tuple(()) not in call.arguments.positional and ops.get_known_items(first) != ()
        )
    return v.Tensor(
        _get_keyword_device(call, tensor_types.CPU if is_cpu else ""),
        tensor_types.classify_dtype(given)
        if given or (is_from_data and len(call.arguments.positional) > 1)
        else dtype,
        has_dimensions,
        call.location if dtype and not given else None,
    )


def _combine_arguments(call: ExternalCall) -> v.Tensor:
    listed, listed_node = ops.get_known_items(call.first), call.get_argument_node(0)
    if (
        listed is not None
        and type(listed_node) is ir.Display
        and len(listed) == len(listed_node.items)
    ):
        pairs: list[tuple[ir.Node, v.Value]] = list(zip(listed_node.items, listed, strict=True))
    else:
        pairs = [(call.receiver_node, call.receiver)] if call.receiver else []
        pairs += [
            (call.get_argument_node(index), value)
            for index, value in enumerate(call.arguments.positional)
        ]
        pairs += [
            (_get_keyword_node(call, name) or call.node, value)
            for name, value in call.arguments.keywords.items()
            if type(value) is v.Tensor
        ]
    operands = [value for _, value in pairs]
    record_device_mismatch(call.frame, [node for node, _ in pairs], operands)
    result = tensor_types.combine_tensors(operands)
    is_reduced = call.name.startswith("torch.nn.") or call.name.endswith(("einsum", "matmul"))
    return replace(result, has_dimensions=result.has_dimensions and not is_reduced)


@method_model(*devices.SAME_DEVICE_METHODS)
def model_same_device_method(call: ExternalCall) -> v.Value | None:
    return _combine_arguments(call) if type(call.direct_receiver) is v.Tensor else None


@method_model(*devices.TENSOR_NEW_METHODS)
def model_new_tensor(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    return v.Tensor(_get_keyword_device(call, owner.device)) if type(owner) is v.Tensor else None


@model(*devices.LEGACY_CONSTRUCTORS)
def model_legacy_constructor(call: ExternalCall) -> v.Value:
    """`torch.Tensor(tensor)` stays on the device of its argument."""
    is_cpu = call.name != "torch.Tensor" or type(call.first) is not v.Tensor
    return v.Tensor(
        tensor_types.CPU if is_cpu else "", "float64" if "Double" in call.name else "", True
    )


@method_model("to", "cuda", "cpu")
def model_move(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    if type(owner) is not v.Tensor and owner is not v.UNKNOWN:
        return None
    tensor = owner if type(owner) is v.Tensor else v.TENSOR
    if call.method != "to":
        return replace(
            tensor, device=tensor_types.CPU if call.method == "cpu" else tensor_types.ACCELERATOR
        )
    device = _get_keyword_device(
        call, tensor_types.classify_device(call.first, call.get_argument_node(0))
    )
    dtypes = [value for value in call.arguments.positional if type(value) is v.External]
    dtype = call.arguments.keywords.get("dtype") or next(
        iter([*dtypes, *call.arguments.positional[1:]]), None
    )
    if not device:
        is_cast = type(call.first) is v.External or not (
            call.arguments.positional or "device" in call.arguments.keywords
        )
        return v.Tensor(
            tensor.device * is_cast, tensor_types.classify_dtype(dtype), tensor.has_dimensions
        )
    if dtype:
        return v.Tensor(device, tensor_types.classify_dtype(dtype), tensor.has_dimensions)
    return replace(tensor, device=device)


@method_model(*devices.TENSOR_METHODS, *devices.TENSOR_REDUCTIONS, *devices.TENSOR_CASTS)
def model_tensor_method(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    if type(owner) is not v.Tensor:
        return None
    if call.method in devices.TENSOR_CASTS:
        return replace(owner, dtype=devices.TENSOR_CASTS[call.method])
    if call.method in devices.TENSOR_REDUCTIONS or call.method == "squeeze":
        return v.Tensor(owner.device, "" if call.method.startswith("arg") else owner.dtype)
    return owner


@model("torch.nn.Parameter", "torch.nn.utils.parameters_to_vector")
def model_parameter(call: ExternalCall) -> v.Value:
    return v.Tensor(tensor_types.MODULE, "", True)


@method_model("register_buffer")
def model_buffer(call: ExternalCall) -> v.Value | None:
    name, owner = ops.get_constant(call.first), call.direct_receiver
    if (
        type(owner) is v.Instance
        and isinstance(name, str)
        and type(buffer := call.get_argument(1, "tensor")) is v.Tensor
    ):
        attributes.store_field(
            call.frame, call.receiver_node, owner, name, replace(buffer, device=tensor_types.MODULE)
        )
    return v.NONE


@model(*(f"{name}.__call__" for name in TORCH_TENSOR_LAYERS))
def model_layer(call: ExternalCall) -> v.Value | None:
    if call.frame.trace.is_torch:
        return None
    result = v.Tensor(tensor_types.MODULE, "", True)
    if call.frame.code.name == "forward" and type(call.node) is ir.Call:
        nodes = call.get_argument_node(0), call.node.function
        record_device_mismatch(call.frame, nodes, (call.first, result))
    return result


@family_model(lambda name: name.startswith("torch.nn.") and name.endswith(".__call__"))
def model_other_layer(call: ExternalCall) -> v.Value | None:
    return get_moved_result(call)
