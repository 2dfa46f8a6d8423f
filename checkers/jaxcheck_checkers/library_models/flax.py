"""Flax, Equinox, Haiku and Optax."""

from typing import cast

from msgspec.structs import replace

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.interpreter import attributes, calls, functions, instances, tracing
from jaxcheck_checkers.interpreter.model_registry import (
    family_model,
    first_model,
    method_model,
    model,
)
from jaxcheck_checkers.library_models.default import create_external_object, invoke_callable
from jaxcheck_checkers.library_models.jax_transforms import wrap_function
from jaxcheck_checkers.library_specs.transforms import JIT

_LAYERS = ("flax.linen.", "flax.nnx.", "equinox.nn.", "haiku.")
_APPLY_OPTIONS = ("rngs", "mutable", "method", "capture_intermediates", "variables")
_OPTIMIZER = "<optax>"


@method_model("apply", "init", "init_with_output")
def model_linen_entry(call: ExternalCall) -> v.Value | None:
    module = call.direct_receiver
    if type(module) is not v.Instance or classes.LINEN_MODULE not in module.kind.external_bases:
        return None
    method = call.arguments.keywords.get("method", v.NONE)
    target: v.Value = module
    if method != v.NONE:
        calls.run_setup(call.frame, call.node, module, call.context)
        if isinstance(name := ops.get_constant(method), str):
            target = attributes.get_attribute(call.frame, call.node, module, name)
        else:
            target = v.Bound(module, method) if type(method) is v.Function else method
    result = invoke_callable(call, target, call.arguments.drop_leading(1, *_APPLY_OPTIONS))
    is_plain = call.method == "apply" and "mutable" not in call.arguments.keywords
    return result if is_plain else v.UNKNOWN


@model("haiku.transform", "haiku.transform_with_state")
def model_haiku_transform(call: ExternalCall) -> v.Value:
    return create_external_object(call, "haiku.transform")


@model("haiku.transform.apply", "haiku.transform.init")
def model_haiku_entry(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.ExternalObject and call.receiver.arguments.positional:
        invoke_callable(
            call, call.receiver.arguments.positional[0], Arguments(has_unknown_arguments=True)
        )
    return v.UNKNOWN


@model("haiku.without_apply_rng", "flax.nnx.cached_partial")
def model_first(call: ExternalCall) -> v.Value:
    extra = tuple(call.arguments.positional[1:])
    return v.Partial(call.first, extra, ()) if extra else call.first


@model("equinox.partition")
def model_partition(call: ExternalCall) -> v.Value:
    return v.Tuple((call.first, call.first))


@model("equinox.combine")
def model_combine(call: ExternalCall) -> v.Value:
    return next((x for x in call.arguments.positional if type(x) is v.Instance), v.UNKNOWN)


@model("flax.nnx.split")
def model_split(call: ExternalCall) -> v.Value:
    states = max(1, len(call.arguments.positional) - 1)
    return v.Tuple((create_external_object(call), *[v.UNKNOWN] * states))


@model("flax.nnx.merge")
def model_merge(call: ExternalCall) -> v.Value:
    """It builds a new module, which is local to whatever trace is open."""
    definition = call.first
    if type(definition) is not v.ExternalObject or definition.name != "flax.nnx.split":
        return v.UNKNOWN
    return _rebuild_module(call, definition.arguments.get(0) or v.UNKNOWN)


def _rebuild_module(call: ExternalCall, value: v.Value) -> v.Value:
    if type(value) is v.Tuple:
        return v.Tuple(tuple(_rebuild_module(call, item) for item in value.items))
    if type(value) is v.OneOf:
        return ops.join_all(_rebuild_module(call, option) for option in value.options)
    if not isinstance(value, v.Instance | v.Container | v.ExternalObject):
        return value
    copies, depth = call.frame.analysis.results, call.frame.trace.depth
    if (value, depth) not in copies:
        copy = copies[value, depth] = replace(value, heap=call.frame.heap, depth=depth)
        copy.fields = {name: _rebuild_module(call, item) for name, item in value.fields.items()}
        if type(copy) is v.Container and copy.rest:
            copy.rest = _rebuild_module(call, copy.rest)
    return cast(v.Value, copies[value, depth])


@family_model(lambda name: ".initializers." in name and not name.endswith("__call__"))
def model_initializer(call: ExternalCall) -> v.Value:
    return create_external_object(call)


@family_model(lambda name: name.startswith(_LAYERS) and name.endswith(".__call__"))
def model_layer(call: ExternalCall) -> v.Value | None:
    layer = call.direct_receiver
    if type(layer) is not v.ExternalObject or not layer.name.endswith(
        ("Dense", "Linear", "Conv", "MLP")
    ):
        return None
    return tracing.create_array(call.frame, call.arguments.values())


@model(f"{classes.TRAIN_STATE}.create")
@method_model("create")
def model_train_state(call: ExternalCall) -> v.Value | None:
    kind = call.direct_receiver
    if type(kind) is v.Class and classes.TRAIN_STATE in kind.external_bases:
        state = instances.construct_instance(call.frame, call.node, kind, call.arguments)
    elif kind is None and not call.method:
        state = create_external_object(call, classes.TRAIN_STATE)
        state.fields.update(call.arguments.keywords.items())
    else:
        return None
    if isinstance(state, v.Object):
        call.frame.heap.write(state)
        state.fields["step"] = v.Array(v.CONCRETE)
    return state


@family_model(lambda name: name.startswith("optax.") and name.count(".") == 1)
def model_optimizer(call: ExternalCall) -> v.Value | None:
    """A schedule gets the step as a tracer, unless the update is seen to run eagerly."""
    schedules: list[v.Value] = []
    takes_schedule = not call.name.endswith(("_schedule", "_schedules")) or "scale_by" in call.name
    for name, value in [*enumerate(call.arguments.positional), *call.arguments.keywords.items()]:
        if type(value) is v.ExternalObject and value.name == _OPTIMIZER:
            schedules += ops.get_known_items(value.fields["<schedules>"]) or ()
        elif takes_schedule and _is_rate(call, name) and functions.get_parameter_names(value):
            wrapper = wrap_function(call, value, JIT)
            call.frame.analysis.wrappers.append(wrapper)
            schedules.append(wrapper)
    if not schedules:
        return None
    made = create_external_object(call, _OPTIMIZER)
    made.fields["<schedules>"] = v.Tuple(tuple(schedules))
    return made


def _is_rate(call: ExternalCall, name: object) -> bool:
    rated = ("adam", "sgd", "rms", "ada", "lion", "lamb", "lars", "scale_by_schedule", "scale_by_l")
    is_first = name == 0 and call.name.removeprefix("optax.").startswith(rated)
    return is_first or name in ("learning_rate", "step_size_fn")


@first_model(lambda name, method: method in ("update", "apply_gradients"))
def model_update(call: ExternalCall) -> None:
    owner = call.direct_receiver
    if type(owner) is v.ExternalObject and owner.name.startswith("flax.nnx."):
        owner = owner.arguments.get(1, "tx")
    elif isinstance(owner, v.ExternalObject | v.Instance):
        owner = owner.fields.get("tx", owner)
    if type(owner) is v.ExternalObject and owner.name == _OPTIMIZER:
        step = tracing.create_array(call.frame, [])
        for schedule in ops.get_known_items(owner.fields["<schedules>"]) or ():
            if type(schedule) is v.Transformed:
                call.frame.analysis.used.add(schedule)
                calls.call_value(call.frame, call.node, schedule.target, Arguments([step]))
