"""Call a function through a transform: which arguments turn into tracers, and in what trace."""

from typing import cast

from msgspec.structs import replace

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import TraceState
from jaxcheck_checkers.domain.events import Concretize
from jaxcheck_checkers.domain.frames import CallContext, Frame
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import functions, instances
from jaxcheck_checkers.library_specs.transforms import CARRY_AXIS, Transform

_MAX_TRACE_DEPTH = 3
_MAX_COPY_DEPTH = 3
_NUMBERS = (v.Derived, v.Condition, v.Entropy, v.DeviceCount)


def record_concretization(
    frame: Frame, node: ir.Node, value: v.Value | None, operation: str
) -> None:
    """Note that Python needs the value of something that may be a tracer."""
    if type(value) is v.Array and value.level:
        frame.events.append(
            Concretize(frame, node, frame.scope, value.level, operation, value.is_leaf)
        )


def create_array(frame: Frame, inputs: list[v.Value], is_leaf: bool = True) -> v.Array:
    """Return the result of a JAX operation on `inputs`."""
    if frame.trace.stages:
        return v.Array(v.TRACED, is_leaf)
    return v.Array(max(v.CONCRETE, *map(ops.get_trace_level, inputs), v.CONCRETE), is_leaf)


def enter_transform(outer: TraceState, transform: Transform) -> TraceState:
    is_eager = not (outer.depth or transform.freezes)  # otherwise every purity rule applies anyway
    return TraceState(
        min(outer.depth + transform.freezes, _MAX_TRACE_DEPTH),
        outer.stages or transform.stages,
        is_eager and (outer.batched or transform.batches),
        is_eager and (outer.differentiated or transform.differentiates),
        outer.is_torch or transform.is_torch,
        transform.keeps_nnx_state if transform.freezes else outer.keeps_nnx_state,
    )


def call_transformed(
    frame: Frame,
    node: ir.Node,
    wrapper: v.Transformed,
    arguments: Arguments,
    context: CallContext | None,
) -> v.Value:
    frame.analysis.used.add(wrapper)
    transform, target = wrapper.transform, wrapper.target
    if type(target) is v.Class:  # `nn.remat(Block)(width)` builds a module whose call is traced
        module = instances.construct_instance(frame, node, target, arguments)
        return replace(wrapper, heap=frame.heap, target=module)
    trace = enter_transform(context.trace if context else frame.trace, transform)
    # The outermost transform of `jit(grad(f))` is the one to name.
    if context and context.origin and not transform.freezes:
        inner_context = replace(context, trace=trace)
    else:
        inner_context = CallContext(
            trace, wrapper.name, wrapper.parent.locate(wrapper.node), wrapper
        )
    lifted = _lift_arguments(frame, wrapper, arguments, trace)
    result = frame.interpreter.call_value(frame, node, target, lifted, inner_context)
    if transform.is_torch or transform.returns == "unknown":
        return v.UNKNOWN
    outside = create_array(frame, arguments.values(), is_leaf=False)
    if context and context.trace.stages:
        outside = v.Array(v.TRACED, is_leaf=False)
    if transform.returns == "result":
        return lower_result(frame, result, outside.level)
    if wrapper.keywords.get("has_aux", v.FALSE) == v.FALSE:
        loss = v.Array(outside.level)
        return v.Tuple((loss, outside)) if transform.returns == "both" else outside
    pair = ops.get_known_items(result) or ()
    extras = lower_result(frame, pair[1], outside.level) if len(pair) == 2 else v.UNKNOWN
    if transform.returns == "both":
        return v.Tuple((v.Tuple((v.Array(outside.level), extras)), outside))
    return v.Tuple((outside, extras))


def lower_result(frame: Frame, value: v.Value, level: int) -> v.Value:
    """Return what a traced function gave back, as its caller sees it."""
    if type(value) is v.Array:
        return v.Array(level, value.is_leaf)
    if type(value) is v.Tuple:
        return v.Tuple(tuple(lower_result(frame, item, level) for item in value.items))
    if type(value) is v.Container and value.kind == "dict" and value.rest is None:
        fields = {
            key: lower_result(frame, x, level) if type(x) is v.Array else v.UNKNOWN
            for key, x in value.fields.items()
        }
        return (
            replace(value, heap=frame.heap, fields=fields, is_argument=False)
            if level
            else v.UNKNOWN
        )
    if type(value) is v.Instance and value.original:
        return value.original
    if type(value) is v.ExternalObject or type(value) is v.Function:
        return value
    return v.UNKNOWN


def _lift_arguments(
    frame: Frame, wrapper: v.Transformed, arguments: Arguments, trace: TraceState
) -> Arguments:
    transform = wrapper.transform
    names = functions.get_parameter_names(wrapper.target)
    positional = list(arguments.positional)
    function = functions.unwrap_function(wrapper.target)
    if function and names is not None:
        parameters = {parameter.name: parameter for parameter in function.node.positional}
        preset = (
            _get_preset_names(wrapper.target) | arguments.keywords.keys() | function.defaults.keys()
        )
        if arguments.has_unknown_arguments:  # whoever calls it must pass the required ones
            required = names[len(positional) :]
            count = next((i for i, name in enumerate(required) if name in preset), len(required))
            positional += [v.UNKNOWN] * count
        for index, name in enumerate(names[: len(positional)]):
            annotation = parameters[name].annotation
            if annotation and _is_imprecise(positional[index]):
                declared = instances.create_annotated_value(frame, function.parent, annotation)
                if declared is not v.UNKNOWN:
                    positional[index] = declared

    level = v.DIFFERENTIATED if transform.differentiates else v.TRACED
    lifter = Lifter(frame, level, trace.depth, transform.traces != "arrays", transform.is_torch)
    lifter.is_plain_jit = wrapper.name == "jax.jit"
    names = names or []

    def prepare(index: int | None, name: str | None, value: v.Value) -> v.Value:
        traced = _is_traced(wrapper, index, name, len(positional))
        if traced is None:
            return value if isinstance(value, v.Object) else v.UNKNOWN
        return lifter.lift(value) if traced else value

    return Arguments(
        [prepare(i, names[i] if i < len(names) else None, x) for i, x in enumerate(positional)],
        {
            name: prepare(names.index(name) if name in names else None, name, value)
            if transform.freezes and not transform.counts_self
            else value
            for name, value in arguments.keywords.items()
        },
        arguments.has_unknown_arguments,
        arguments.shift,
    )


def _is_imprecise(value: v.Value) -> bool:
    return value is v.UNKNOWN or (type(value) is v.Array and not value.is_leaf)


def _get_preset_names(target: v.Value) -> set[str]:
    names: set[str] = set()
    while type(target) is v.Partial or type(target) is v.Transformed:
        if type(target) is v.Partial:
            names.update(name for name, _ in target.keywords)
        target = target.target
    return names


def _is_traced(
    wrapper: v.Transformed, index: int | None, name: str | None, count: int
) -> bool | None:
    """Whether an argument is traced; None if the transform's options cannot be read."""
    options, transform = wrapper.keywords, wrapper.transform
    if "**" in options:
        return None
    if transform.traces == "argnums":
        chosen = _to_tuple(options.get("argnums", v.Constant(0)))
        return None if chosen is None else index in chosen
    if axes := options.get("in_axes"):
        items = ops.get_known_items(axes)
        axis = items[index] if items and index is not None and index < len(items) else axes
        if axis == v.NONE and not wrapper.name.endswith("pmap"):
            return False
        if transform.traces == "axes" and type(axis) is not v.Constant:
            return True if axis == v.External(CARRY_AXIS) else None
    numbers = options.get("static_argnums") or options.get("static_broadcasted_argnums")
    static_numbers = _to_tuple(numbers or options.get("excluded") or v.NONE)
    static_names = _to_tuple(options.get("static_argnames", v.NONE))
    if static_numbers is None or static_names is None or (static_names and name is None):
        return None
    if index is not None:
        # A decorated method's `self` is already among the arguments; a lifted class's is not.
        offset = transform.counts_self and type(wrapper.target) is v.Instance
        if index + offset in static_numbers or index - count in static_numbers:
            return False
    return name not in static_names


def _to_tuple(option: v.Value) -> tuple[object, ...] | None:
    literal = ops.get_constant(option)
    if literal is v.UNKNOWN:
        return None
    return literal if isinstance(literal, tuple) else () if literal is None else (literal,)


class Lifter:
    """Turns arguments into what the traced function receives: a copy, with tracers as leaves."""

    def __init__(
        self, frame: Frame, level: int, depth: int, scalars: bool, is_torch: bool = False
    ) -> None:
        self.heap, self.copies = frame.heap, frame.analysis.results
        self.is_plain_jit = False
        self.level, self.depth, self.scalars, self.is_torch = level, depth, scalars, is_torch

    def lift(self, value: v.Value, nesting: int = 0) -> v.Value:
        if type(value) is v.Array:
            return v.Array(max(value.level, self.level), value.is_leaf)
        if type(value) is v.NumpyArray or type(value) is v.Tensor:
            return v.Array(self.level)
        if type(value) is v.Tuple:
            return v.Tuple(tuple(self.lift(item, nesting) for item in value.items))
        if type(value) is v.OneOf:
            return ops.join_all(self.lift(option, nesting) for option in value.options)
        if type(value) is v.Container or type(value) is v.Instance:
            return self._copy(value, nesting)
        if type(value) is v.ExternalObject and value.name == classes.TRAIN_STATE:
            return self._copy(value, nesting)
        if self.is_torch and value is v.UNKNOWN and not nesting:
            return v.Array(self.level)
        if not self.scalars:
            return value
        if type(value) is v.Option:
            default = ops.get_default(value)
            is_number = default is v.FIXED or type(ops.get_constant(default)) in (int, float, bool)
            return v.Array(self.level) if is_number else v.UNKNOWN
        if (
            value is v.FIXED
            or type(value) in _NUMBERS
            or type(ops.get_constant(value)) in (int, float, bool)
        ):
            return v.Array(self.level)
        return v.Array(self.level, is_leaf=False) if value in (v.UNKNOWN, v.STATIC) else value

    def _copy(self, value: v.Container | v.Instance | v.ExternalObject, nesting: int) -> v.Value:
        # Whatever a transform takes apart is a pytree, however its class came to be one.
        is_opaque = type(value) is v.Instance and not classes.is_pytree(value.kind)
        if is_opaque and (
            classes.is_nnx(value) or not self.scalars or nesting or self.level != v.TRACED
        ):
            return value
        if nesting >= _MAX_COPY_DEPTH:
            return v.UNKNOWN
        key = (value, self.level, self.depth, self.scalars, self.is_plain_jit)
        self.heap.read(value)
        if key not in self.copies:
            copy = self.copies[key] = replace(value, heap=self.heap, depth=self.depth)
            copy.fields = {
                name: item
                if is_opaque or _stays_static(value, name, item, self.is_plain_jit)
                else self.lift(item, nesting + 1)
                for name, item in value.fields.items()
            }
            if type(copy) is v.Container:
                copy.rest = copy.rest and self.lift(copy.rest, nesting + 1)
                copy.is_argument |= self.depth > value.depth
            elif type(copy) is v.Instance and type(value) is v.Instance:
                copy.original = value.original or value
        return cast(v.Value, self.copies[key])


def _stays_static(owner: v.Object, name: object, item: v.Value, is_plain_jit: bool) -> bool:
    if type(owner) is not v.Instance:
        return type(owner) is v.ExternalObject and name in classes.STATIC_STATE_FIELDS
    # Equinox modules mostly travel through filters, which leave what is not an array alone.
    is_equinox = classes.EQUINOX_MODULE in owner.kind.external_bases
    is_equinox &= not is_plain_jit or item is v.UNKNOWN
    return classes.is_static_field(owner.kind, str(name)) or (
        is_equinox and type(item) is not v.Array and not isinstance(item, v.Object | v.Tuple)
    )
