"""PyTorch's devices, tensors and containers of modules."""

from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeviceDefault, DeviceIndex, ExternalCall
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import conditions
from jaxcheck_checkers.interpreter.device_literals import create_device_literal, get_device_literals
from jaxcheck_checkers.interpreter.model_registry import (
    ATTRIBUTE_MODELS,
    CONTEXT_MANAGER_GUARDS,
    method_model,
    model,
    register_in,
)
from jaxcheck_checkers.library_models.default import create_external_object, invoke_callable
from jaxcheck_checkers.library_models.torch_tensors import get_moved_result
from jaxcheck_checkers.library_specs import devices
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.library_specs.randomness import (
    RANK_QUERIES,
    STATE_DICT,
)

_RETURNS_SELF = parse_name_set(
    "to cuda cpu train eval half float double bfloat16 requires_grad_ manual_seed"
)
_SEQUENCES = (
    "torch.nn.Sequential",
    "torchvision.transforms.Compose",
    "equinox.nn.Sequential",
    "flax.linen.Sequential",
    "flax.nnx.Sequential",
    "haiku.Sequential",
)

CONTEXT_MANAGER_GUARDS.update(device=Guard.DEFAULT_DEVICE)


@register_in(ATTRIBUTE_MODELS, "torch.distributed.Backend")
def model_backend(frame: Frame, node: ir.Node, owner: v.Value, name: str) -> v.Value | None:
    return create_device_literal(frame, node, "nccl") if name == "NCCL" else None


@model(*devices.CUDA_TESTS, *devices.MPS_TESTS, *devices.ACCELERATOR_TESTS)
def model_availability(call: ExternalCall) -> v.Value:
    if call.name in devices.MPS_TESTS:
        return v.Condition(Guard.MPS, 0)
    is_cuda = call.name in devices.CUDA_TESTS
    return v.Condition(Guard.CUDA if is_cuda else Guard.SOME_DEVICE, Guard.NO_CUDA)


@model(*devices.BUILD_TESTS)
def model_build_test(call: ExternalCall) -> v.Value:
    return conditions.BUILD_CONDITION


@model(*RANK_QUERIES)
def model_rank(call: ExternalCall) -> v.Value:
    return v.Derived(seed_provenance.RANK)


@method_model("state_dict")
def model_state_dict(call: ExternalCall) -> v.Value:
    return create_external_object(call, STATE_DICT)


@model(*devices.CUDA_COUNTS)
def model_device_count(call: ExternalCall) -> v.Value:
    return v.DeviceCount(Guard.CUDA)


@model("torch.device")
def model_device(call: ExternalCall) -> v.Value:
    """A device stands for its name, so that a literal is followed to where it is used."""
    name, index = (
        call.get_argument(0, "type", "device"),
        ops.get_constant(call.get_argument(1, "index")),
    )
    if get_device_literals(name):
        call.frame.events.append(
            DeviceDefault(call.frame, call.node, call.scope, "", name or v.UNKNOWN)
        )
    if ops.get_constant(name) == "cuda" and type(index) is int and index > 0:
        call.frame.events.append(DeviceIndex(call.frame, call.node, call.scope, f"cuda:{index}"))
    return v.DEVICE if name is None or name in (v.UNKNOWN, v.TEXT) else name


@model("pytest.mark.skipif", "unittest.skipIf", "unittest.skipUnless")
def model_skip(call: ExternalCall) -> v.Value:
    test, written = call.first, call.get_argument_node(0)
    is_device_test = (
        type(test) is v.Condition and (test.if_true | test.if_false) & Guard.DEVICE_TESTS
    )
    if is_device_test or conditions.mentions_hardware(written):
        return conditions.HARDWARE_CONDITION
    return v.UNKNOWN


@method_model(*_RETURNS_SELF)
def model_same_object(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    return owner if type(owner) in (v.Instance, v.ExternalObject, v.Array, v.Container) else None


@model(*(f"{name}.__call__" for name in _SEQUENCES))
def model_sequence(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.ExternalObject:
        parts = call.receiver.arguments
        for part in [*parts.positional, parts.unlisted]:
            listed = ops.get_known_items(part) or (
                ops.join_elements(part) if type(part) is v.Container else part,
            )
            for step in listed:
                if step is not v.UNKNOWN:
                    invoke_callable(call, step, Arguments([v.UNKNOWN]))
    is_layer = call.name.startswith("torch.nn.")
    return (get_moved_result(call) if is_layer else None) or v.UNKNOWN


@model("accelerate.Accelerator.prepare")
def model_prepare(call: ExternalCall) -> v.Value:
    given = call.arguments.positional
    return (
        v.UNKNOWN
        if call.arguments.has_unknown_arguments
        else given[0]
        if len(given) == 1
        else v.Tuple(tuple(given))
    )
