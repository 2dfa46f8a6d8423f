"""Build instances of the project's classes."""

from collections.abc import Collection, Hashable
from functools import partial

from msgspec.structs import replace

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST, TraceState
from jaxcheck_checkers.domain.events import Construct, InternalCall
from jaxcheck_checkers.domain.frames import (
    Analysis,
    Event,
    Frame,
    Interpreter,
    create_scratch_frame,
)
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.finding import NOWHERE
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.context_selection import (
    abstract_arguments,
    get_or_analyze,
    is_call_from_test,
    is_independent_call,
    is_relevant,
    is_shallow_call,
    keep_relevant_arguments,
    widen_recursive_arguments,
)
from jaxcheck_checkers.interpreter.device_literals import get_device_literals
from jaxcheck_checkers.interpreter.model_registry import ANNOTATION_MODELS


def construct_instance(frame: Frame, node: ir.Node, kind: v.Class, arguments: Arguments) -> v.Value:
    """Return an instance. Its address is its class and its abstract arguments."""
    if is_call_from_test(frame, kind.parent.module):
        return v.UNKNOWN
    initializer = classes.find_member(kind, "__init__")
    if frame.scope.guards & Guard.DEAD:
        if initializer:
            frame.interpreter.call_value(frame, node, initializer, arguments)
        return v.UNKNOWN
    code = initializer.node if type(initializer) is v.Function else None
    if code:
        names = [parameter.name for parameter in code.positional[1:]]
        tested: Collection[str] = code.tested
    else:  # the fields of a record are tested by its methods
        tested = names = list(classes.get_record_fields(kind))
    given = abstract_arguments(frame, node, arguments, names, tested)
    is_shallow = is_shallow_call(frame, kind.parent.module)
    if is_shallow and is_independent_call(frame, kind, given.values()):
        return v.Instance(frame.heap, 0, {}, kind)
    if is_shallow or classes.is_layer(kind):
        given = keep_relevant_arguments(given, names, is_relevant)
    given = widen_recursive_arguments(given, kind)
    given.shift = 0
    key = (
        kind,
        frame.trace,
        given.has_unknown_arguments,
        *given.positional,
        *given.keywords.items(),
    )
    analyze = partial(_initialize_instance, frame.interpreter, kind, given, frame.trace, key)
    built = get_or_analyze(frame, key, code, analyze)
    if built is None:
        return v.UNKNOWN
    instance, events = built
    frame.events.append(Construct(frame, node, frame.scope, instance))
    for event in events:
        event = replace(event, frame=frame, node=node, scope=frame.scope)
        if type(event) is InternalCall and event.shift is not None:
            event.shift = None if arguments.shift is None else event.shift + arguments.shift
        frame.events.append(event)
    return instance


def _initialize_instance(
    interpreter: Interpreter,
    kind: v.Class,
    arguments: Arguments,
    trace: TraceState,
    key: Hashable,
    analysis: Analysis,
) -> tuple[v.Instance, list[Event]]:
    """Return a new instance, and the calls that build it."""
    frame = create_scratch_frame(interpreter, analysis, kind.parent, trace)
    instance = v.Instance(analysis.heap, trace.depth, {}, kind)
    analysis.results[key] = instance, []
    # The arguments are already abstract, so they all count as written at this call.
    literals: list[ir.Expr] = [
        ir.Literal(0, 0, value.value) for value in arguments.values() if type(value) is v.Constant
    ]
    node = ir.Call(
        kind.node.line, kind.node.column, ir.Name(0, 0, kind.node.name), literals, {}, []
    )
    if initializer := classes.find_method(instance, "__init__"):
        interpreter.call_value(frame, node, initializer, arguments)
    else:
        _fill_fields(frame, node, instance, arguments)
        if finisher := classes.find_method(instance, "__post_init__"):
            interpreter.call_value(frame, node, finisher, Arguments())
    instance.built_in = next(
        (event.callee for event in frame.events if type(event) is InternalCall), kind.parent
    )
    analysis.instances.append(instance)
    analysis.results[key] = instance, frame.events
    return instance, frame.events


def _fill_fields(frame: Frame, node: ir.Node, instance: v.Instance, arguments: Arguments) -> None:
    kind = instance.kind
    if not classes.is_record(kind):
        if any(base != "object" for base in kind.external_bases):
            frame.interpreter.call_value(frame, node, v.Member(instance, "__init__"), arguments)
            instance.fields.update(arguments.keywords if classes.inherits_fields(kind) else {})
        return
    instance.fields.update(arguments.keywords)
    inherits_fields = classes.inherits_fields(kind)
    for index, (name, (owner, field)) in enumerate(classes.get_record_fields(kind).items()):
        value = arguments.keywords.get(name)
        if index < len(arguments.positional) and not inherits_fields:
            value = arguments.positional[index]
        if value is None:
            value = _get_field_default(frame, node, classes.find_member(kind, name))
            if arguments.has_unknown_arguments and value is not v.UNKNOWN:
                value = v.Option(name, value, from_user=False)
        if value is v.UNKNOWN and field.annotation:
            value = create_annotated_value(frame, owner.parent, field.annotation)
        instance.fields[name] = value


def _get_field_default(frame: Frame, node: ir.Node, member: v.Value | None) -> v.Value:
    spec = classes.get_field_spec(member)
    if spec is None:
        return member or v.UNKNOWN
    if factory := spec.arguments.keywords.get("default_factory"):
        return frame.interpreter.call_value(frame, node, factory, Arguments())
    return spec.arguments.keywords.get("default", v.UNKNOWN)


def create_annotated_value(frame: Frame, home: v.Environment, annotation: ir.Expr) -> v.Value:
    """Return a placeholder for a value of which only the declared type is known."""
    scratch_frame = create_scratch_frame(frame.interpreter, frame.analysis, home, HOST)
    if type(annotation) is ir.Display:
        return frame.interpreter.evaluate(scratch_frame, annotation)
    declared = frame.interpreter.evaluate(scratch_frame, annotation)
    if type(declared) is v.External:
        if value := ANNOTATION_MODELS.get(declared.name, v.UNKNOWN):
            return value
    elif type(declared) is not v.Class or "typing.Protocol" in declared.external_bases:
        return v.UNKNOWN
    key = (declared, "placeholder")
    analyze = partial(_create_placeholder, frame.interpreter, declared, key)
    return get_or_analyze(frame, key, None, analyze) or v.UNKNOWN


def _create_placeholder(
    interpreter: Interpreter, declared: v.Class | v.External, key: Hashable, analysis: Analysis
) -> v.Value:
    arguments = Arguments(has_unknown_arguments=True)
    value: v.Value
    if isinstance(declared, v.External):
        value = v.ExternalObject(analysis.heap, 0, {}, declared.name, NOWHERE, arguments)
    else:
        analysis.results[key] = v.UNKNOWN  # a class may mention itself
        value, _ = _initialize_instance(
            interpreter, declared, arguments, HOST, (key, "instance"), analysis
        )
    interpreter.placeholders.add(value)
    analysis.results[key] = value
    return value


def create_options_instance(frame: Frame, kind: v.Class) -> v.Value:
    """Return an instance whose fields are command-line flags, as tyro and its like make."""
    fields: dict[object, v.Value] = {}
    for name in classes.get_record_fields(kind):
        default = classes.find_member(kind, name) or v.UNKNOWN
        keep = type(default) is v.Constant or get_device_literals(default)
        fields[name] = v.Option(name, default if keep else v.UNKNOWN)
    return v.Instance(frame.heap, 0, fields, kind, built_in=kind.parent)


def find_call_method(instance: v.Instance) -> v.Value | None:
    """Return what calling an instance runs."""
    return classes.find_method(instance, "__call__", "forward")
