"""Operations on JAX and NumPy arrays."""

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import classify_dtype
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import calls, iteration
from jaxcheck_checkers.interpreter.model_registry import family_model, method_model, model
from jaxcheck_checkers.interpreter.tracing import create_array, record_concretization
from jaxcheck_checkers.library_models.default import create_external_object, invoke_callable
from jaxcheck_checkers.library_specs import arrays
from jaxcheck_checkers.library_specs.devices import (
    FLOAT64_ARRAY_FACTORIES,
    JAX_COUNTS,
    JAX_DEVICE_LISTS,
)


@model(*arrays.JAX_STATIC_RESULTS, *arrays.NUMPY_STATIC_RESULTS)
def model_static(call: ExternalCall) -> v.Value:
    # `psum(1, axis)` is a Python number; the sum of an array is an array.
    return call.first if call.name.endswith("psum") and type(call.first) is v.Array else v.UNKNOWN


@model(*arrays.JAX_SEQUENCE_RESULTS)
def model_several(call: ExternalCall) -> v.Value:
    return iteration.create_container(
        call.frame, "list", create_array(call.frame, call.arguments.values())
    )


@model(*arrays.JAX_TREE_PRESERVING)
def model_same_tree(call: ExternalCall) -> v.Value:
    value = call.first
    if type(value) is v.Array or type(value) is v.NumpyArray:
        return create_array(
            call.frame,
            [value],
            type(value) is v.NumpyArray or value == v.Array(ops.get_trace_level(value)),
        )
    return value if type(value) is v.Instance else v.UNKNOWN


@model(*arrays.JAX_ARRAY_FUNCTIONS)
@family_model(lambda name: name.rpartition(".")[0] in arrays.JAX_ARRAY_MODULES)
def model_array(call: ExternalCall) -> v.Value | None:
    inputs = call.arguments.values()
    if call.name.rpartition(".")[2][:1].isupper() or any(type(x) is v.Function for x in inputs):
        return None
    is_tuple = call.name.endswith((".where", ".unique")) and len(call.arguments.positional) == 1
    return v.UNKNOWN if is_tuple else create_array(call.frame, inputs)


@model("jax.numpy.reshape")
def model_reshape(call: ExternalCall) -> v.Value | None:
    """It calls the method of its argument, so a NumPy array stays one."""
    is_jax = type(call.first) is v.Array or call.frame.trace.stages
    return None if is_jax else call.first if type(call.first) is v.NumpyArray else v.UNKNOWN


@model("jax.new_ref")
def model_reference(call: ExternalCall) -> v.Value:
    return v.REF


@method_model(*arrays.ARRAY_METHODS, *arrays.AT_UPDATES, "get")
def model_array_method(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    if type(owner) is v.Array and (owner.is_leaf or call.method in arrays.ARRAY_METHODS):
        return create_array(call.frame, [owner, *call.arguments.values()])
    if type(owner) is v.NumpyArray and call.method in (
        "astype",
        "argmax",
        "argmin",
        "argsort",
        "all",
        "any",
    ):
        return v.NumpyArray(call.method == "astype" and classify_dtype(call.first) == "float64")
    return owner if type(owner) is v.NumpyArray else None


@method_model(*arrays.CONCRETE_METHODS)
def model_to_python(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    record_concretization(call.frame, call.receiver_node, owner, f".{call.method}")
    if type(owner) is v.Tensor and call.method == "numpy":
        return v.NumpyArray(owner.dtype == "float64")
    return owner if type(owner) is v.Entropy else v.TEXT if call.method == "tobytes" else v.UNKNOWN


@family_model(lambda name: name.startswith("numpy."))
def model_numpy(call: ExternalCall) -> v.Value | None:
    name, first = call.name, call.first
    if name in arrays.NUMPY_DEFERS and type(first) is v.Array:
        return v.Array(first.level)
    if name in arrays.NUMPY_CONVERTS:
        for index, value in enumerate(call.arguments.positional):
            items = ops.get_known_items(value) or (value,)
            traced = max(
                items, key=lambda item: ops.get_trace_level(item) if type(item) is v.Array else -1
            )
            record_concretization(
                call.frame, call.get_argument_node(index), traced, call.callee_text
            )
    if type(first) is v.ExternalObject and first.name == "jax.devices":
        return first
    if type(first) is v.Entropy and name.startswith(("numpy.int", "numpy.uint")):
        return first
    if (
        name in ("numpy.array", "numpy.asarray")
        and type(first) is v.Container
        and first.order_taint
    ):
        return iteration.create_container(call.frame, "list", v.UNKNOWN, first.order_taint)
    if (
        name.endswith(("prod", "dtype", "split", "meshgrid"))
        or name.rpartition(".")[2][0].isupper()
    ):
        return None
    dtype = call.arguments.keywords.get("dtype")
    has_default_dtype = name in FLOAT64_ARRAY_FACTORIES and not any(
        type(value) is v.External for value in call.arguments.positional
    )
    is_float64 = classify_dtype(dtype) == "float64" if dtype else has_default_dtype
    return v.NumpyArray(is_float64 and not call.arguments.has_unknown_arguments)


@model("jax.tree.map", "jax.tree.map_with_path", "jax.tree.reduce")
def model_tree_map(call: ExternalCall) -> v.Value:
    trees = call.arguments.positional[1:]
    leaves = [_get_leaf(tree) for tree in trees]
    if call.name != "jax.tree.map":
        leaves = [v.UNKNOWN, *leaves][: 2 if call.name.endswith("reduce") else None]
    result = invoke_callable(
        call, call.first, Arguments(leaves, {}, call.arguments.has_unknown_arguments)
    )
    return v.Array(result.level, is_leaf=False) if type(result) is v.Array else v.UNKNOWN


def _get_leaf(tree: v.Value) -> v.Value:
    return v.Array(tree.level) if type(tree) is v.Array else v.UNKNOWN


@model("jax.tree.leaves")
def model_leaves(call: ExternalCall) -> v.Value:
    return iteration.create_container(call.frame, "list", _get_leaf(call.first))


@model(*JAX_COUNTS)
def model_device_count(call: ExternalCall) -> v.Value:
    return v.DeviceCount(Guard.SOME_DEVICE if call.arguments.values() else 0)


@model(*JAX_DEVICE_LISTS)
def model_devices(call: ExternalCall) -> v.Value:
    return create_external_object(call, "jax.devices")


@model("jax.experimental.pallas.pallas_call")
def model_pallas_kernel(call: ExternalCall) -> v.Value:
    """A kernel's parameters are references, and writing to them is how it returns."""
    if type(call.first) is v.Function:
        parameters: list[ir.Parameter] = call.first.node.positional
        calls.call_value(call.frame, call.node, call.first, Arguments([v.REF for _ in parameters]))
    return v.UNKNOWN
