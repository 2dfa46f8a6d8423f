"""Transforms, structured control flow and host callbacks."""

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST
from jaxcheck_checkers.domain.events import CALLBACK, ExternalCall
from jaxcheck_checkers.domain.frames import CallContext
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.interpreter import calls, tracing
from jaxcheck_checkers.interpreter.model_registry import CONTEXT_MANAGER_GUARDS, family_model, model
from jaxcheck_checkers.library_models.default import create_external_object, invoke_callable
from jaxcheck_checkers.library_specs import transforms
from jaxcheck_checkers.library_specs.transforms import JIT, Transform

_CUSTOM = "<custom derivative>"
_TREE = v.Array(v.CONCRETE, is_leaf=False)

CONTEXT_MANAGER_GUARDS.update(ensure_compile_time_eval=Guard.UNTRACED, disable_jit=Guard.UNTRACED)


def wrap_function(
    call: ExternalCall,
    target: v.Value,
    transform: Transform,
    options: dict[str, v.Value] | None = None,
) -> v.Transformed:
    frame = call.frame
    return v.Transformed(
        frame.heap,
        frame.trace.depth,
        {},
        target,
        transform,
        call.name,
        options or {},
        call.node,
        frame,
        call.scope,
    )


@model(*transforms.WRAPPERS)
def model_wrapper(call: ExternalCall) -> v.Value:
    transform, arguments = transforms.WRAPPERS[call.name], call.arguments
    target = arguments.positional[0] if arguments.positional else arguments.keywords.get("fun")
    options = arguments.keywords | dict(
        zip(transform.options, arguments.positional[1:], strict=False)
    )
    if arguments.has_unknown_arguments:
        options["**"] = v.UNKNOWN
    if target is None:  # `@jit(static_argnums=0)`
        return v.Partial(v.External(call.name), (), tuple(options.items()))
    wrapper = wrap_function(call, target, transform, options)
    call.frame.analysis.wrappers.append(wrapper)
    return wrapper


def _run_transformed(
    call: ExternalCall,
    target: v.Value | None,
    transform: Transform,
    inputs: list[v.Value],
    shift: int | None,
) -> v.Value:
    arguments = Arguments(inputs, {}, False, shift if call.arguments.shift == 0 else None)
    return invoke_callable(call, wrap_function(call, target or v.UNKNOWN, transform), arguments)


def _get_control_flow_transform(call: ExternalCall) -> Transform:
    library = call.name.partition(".")[0]
    return {"flax": transforms.NNX_JIT, "equinox": transforms.FILTER_JIT}.get(library, JIT)


def _get_argument(call: ExternalCall, index: int, name: str) -> v.Value:
    return call.get_argument(index, name) or v.NONE


def _get_carry(call: ExternalCall, initial: v.Value) -> v.Value:
    """Return what a loop gives back: arrays in the shape of what went in."""
    level = tracing.create_array(call.frame, call.arguments.values()).level
    lifter = tracing.Lifter(call.frame, level, call.frame.trace.depth, scalars=True)
    return tracing.lower_result(call.frame, lifter.lift(initial), level)


@model("jax.lax.scan", "haiku.scan", "equinox.internal.scan")
def model_scan(call: ExternalCall) -> v.Value:
    initial = _get_argument(call, 1, "init")
    _run_transformed(
        call,
        call.get_argument(0, "f"),
        _get_control_flow_transform(call),
        [initial, _get_argument(call, 2, "xs")],
        -1,
    )
    return v.Tuple((_get_carry(call, initial), _get_carry(call, v.UNKNOWN)))


@model("jax.lax.fori_loop", "flax.nnx.fori_loop")
def model_fori_loop(call: ExternalCall) -> v.Value:
    initial = _get_argument(call, 3, "init_val")
    _run_transformed(
        call,
        call.get_argument(2, "body_fun"),
        _get_control_flow_transform(call),
        [v.FIXED, initial],
        -2,
    )
    return _get_carry(call, initial)


@model("jax.lax.while_loop", "flax.nnx.while_loop", "equinox.internal.while_loop")
def model_while_loop(call: ExternalCall) -> v.Value:
    initial = _get_argument(call, 2, "init_val")
    _run_transformed(
        call, call.get_argument(0, "cond_fun"), _get_control_flow_transform(call), [initial], None
    )
    _run_transformed(
        call, call.get_argument(1, "body_fun"), _get_control_flow_transform(call), [initial], -2
    )
    return _get_carry(call, initial)


@model("jax.lax.cond", "jax.lax.switch", "flax.nnx.cond", "flax.nnx.switch")
def model_branch(call: ExternalCall) -> v.Value:
    if call.name.endswith("cond"):
        skipped, branches = (
            3,
            [_get_argument(call, 1, "true_fun"), _get_argument(call, 2, "false_fun")],
        )
    else:
        table = _get_argument(call, 1, "branches")
        listed = ops.join_elements(table) if type(table) is v.Container else v.UNKNOWN
        skipped, branches = 2, list(ops.get_known_items(table) or ops.get_alternatives(listed))
    operands = call.arguments.drop_leading(skipped, "pred", "true_fun", "false_fun", "branches")
    if "operand" in operands.keywords:
        operands = Arguments([operands.keywords["operand"]])
    return calls.run_alternatives(
        call.frame,
        call.node,
        branches,
        lambda one: invoke_callable(
            call, wrap_function(call, one, _get_control_flow_transform(call)), operands
        ),
    )


@model("jax.lax.map")
def model_map(call: ExternalCall) -> v.Value:
    return _run_transformed(
        call, call.get_argument(0, "f"), transforms.MAP, [_get_argument(call, 1, "xs")], -1
    )


@model("jax.lax.associative_scan")
def model_associative_scan(call: ExternalCall) -> v.Value:
    _run_transformed(call, call.first, transforms.MAP, [_get_argument(call, 1, "elems")] * 2, None)
    return _get_carry(call, v.UNKNOWN)


@model("jax.experimental.ode.odeint")
def model_odeint(call: ExternalCall) -> v.Value:
    inputs = [_get_argument(call, 1, "y0"), v.FIXED, *call.arguments.positional[3:]]
    _run_transformed(call, call.first, _get_control_flow_transform(call), inputs, None)
    return _get_carry(call, v.UNKNOWN)


@model("jax.eval_shape", "equinox.filter_eval_shape", "flax.nnx.eval_shape")
def model_eval_shape(call: ExternalCall) -> v.Value:
    transform = transforms.SHAPES_ONLY
    if call.name.startswith("equinox"):
        transform = Transform(stages=True, traces="arrays", returns="unknown")
    invoke_callable(
        call, wrap_function(call, call.first, transform), call.arguments.drop_leading(1)
    )
    return v.UNKNOWN


@model("jax.vjp", "jax.linearize", "jax.jvp")
def model_derivative(call: ExternalCall) -> v.Value:
    primals = call.arguments.positional[1:]
    if call.name == "jax.jvp":
        items = ops.get_known_items(_get_argument(call, 1, "primals"))
        if items is None:
            return calls.call_back(call.frame, call.node, call.first) and v.UNKNOWN
        primals = list(items)
    _run_transformed(call, call.first, transforms.JVP, primals, None)
    return v.UNKNOWN


@model("torch.jit.trace")
def model_torch_trace(call: ExternalCall) -> v.Value:
    """Unlike `jit`, it runs the function at once."""
    examples = _get_argument(call, 1, "example_inputs")
    wrapper = wrap_function(call, call.first, transforms.TORCH_TRACE)
    inputs = list(ops.get_known_items(examples) or [examples])
    invoke_callable(call, wrapper, Arguments(inputs, {}, examples is v.UNKNOWN))
    return wrapper


@model(*transforms.HOST_CALLBACKS)
@family_model(lambda name: name.startswith("jax.experimental.host_callback."))  # before JAX 0.5
def model_host_callback(call: ExternalCall) -> v.Value:
    target = call.get_argument(0, "callback") or v.UNKNOWN
    callee = target.target if type(target) is v.Partial else target
    if type(callee) not in (v.External, v.Member):  # its call would be an event of this trace
        arguments, context = Arguments(has_unknown_arguments=True), CallContext(HOST, CALLBACK)
        calls.call_value(call.frame, call.node, target, arguments, context)
    return v.UNKNOWN


@model(*transforms.CUSTOM_DERIVATIVES)
def model_custom_derivative(call: ExternalCall) -> v.Value:
    if not call.arguments.positional:
        return v.Partial(v.External(call.name), (), ())
    return call.first if call.frame.defining else create_external_object(call, _CUSTOM)


@model(f"{_CUSTOM}.defvjp", f"{_CUSTOM}.defjvp")
def model_define_rules(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.ExternalObject:
        call.frame.heap.write(call.receiver)
        call.receiver.fields["<rules>"] = v.Tuple(tuple(call.arguments.values()))
    return call.first


@model(f"{_CUSTOM}.__call__")
def model_call_custom(call: ExternalCall) -> v.Value:
    """The rules run in whatever trace encloses the call."""
    if type(call.receiver) is not v.ExternalObject:
        return v.UNKNOWN
    for rule in ops.get_known_items(call.receiver.fields.get("<rules>", v.UNKNOWN)) or ():
        trace = call.context.trace if call.context else call.frame.trace
        if trace.depth:
            invoke_callable(call, rule, Arguments(has_unknown_arguments=True))
    arguments = call.arguments
    # Under `grad` alone, a custom rule gets concrete values.
    plain = [
        _TREE if ops.get_trace_level(x) == v.DIFFERENTIATED else x for x in arguments.positional
    ]
    arguments = Arguments(
        plain, arguments.keywords, arguments.has_unknown_arguments, arguments.shift
    )
    return invoke_callable(call, call.receiver.arguments.positional[0], arguments)
