"""Enter a function of the project: bind its arguments and analyse it, once for each set."""

from collections.abc import Collection, Hashable
from functools import partial

from msgspec.structs import replace

from jaxcheck_checkers.domain import classes, tensor_types
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import Scope, TraceState
from jaxcheck_checkers.domain.events import InternalCall
from jaxcheck_checkers.domain.frames import Analysis, CallContext, Frame, Interpreter
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import instances
from jaxcheck_checkers.interpreter.context_selection import (
    abstract_arguments,
    get_or_analyze,
    is_call_from_test,
    is_independent_call,
    is_relevant,
    is_relevant_to_library,
    is_shallow_call,
    is_within_limits,
    keep_relevant_arguments,
)
from jaxcheck_checkers.name_heuristics import is_significant

# What `forward` is given lies on the device of its module.
_MODULE_INPUT = v.Tensor(tensor_types.MODULE, "", True)


def call_function(
    frame: Frame,
    node: ir.Node,
    function: v.Function,
    arguments: Arguments,
    context: CallContext | None,
) -> v.Value:
    code = function.node
    if frame.scope.guards & Guard.DEAD:
        frame.analysis.dead_callees.add(function)
        return v.UNKNOWN
    if is_call_from_test(frame, function.parent.module):
        return v.UNKNOWN
    trace = context.trace if context else frame.trace
    names = [parameter.name for parameter in code.positional]
    given = abstract_arguments(frame, node, arguments, names, code.tested)
    if not trace.depth and is_shallow_call(frame, function.parent.module):
        if is_independent_call(frame, function, given.values()):
            return v.UNKNOWN
        receiver = given.positional[:1] if function.owner else []
        given = keep_relevant_arguments(
            given, names, lambda value: value in receiver or is_relevant_to_library(value)
        )
    bound = _bind_arguments(frame, function, given)
    key = (function, trace, *bound.values())
    analyze = partial(_run_function, frame.interpreter, function, bound, trace, key)
    callee = get_or_analyze(frame, key, code, analyze)
    if callee is None:
        return v.UNKNOWN
    event = InternalCall(frame, node, frame.scope, callee, arguments.shift)
    if context:
        event.via, event.origin, event.wrapper = context.via, context.origin, context.wrapper
    frame.events.append(event)
    if callee.ensures & ~frame.scope.guards and not event.via:
        frame.scope = frame.scope.create_child(node, "after", callee.ensures)
    return _copy_unordered(frame, callee.result or v.UNKNOWN, bound.values())


def _run_function(
    interpreter: Interpreter,
    function: v.Function,
    bound: dict[str, v.Value],
    trace: TraceState,
    key: Hashable,
    analysis: Analysis,
) -> Frame | None:
    code, parent = function.node, function.parent
    if not is_within_limits(analysis, code):
        return None
    scope, variables = Scope(guards=function.guards), dict(bound)
    callee = Frame(
        analysis.heap,
        parent.module,
        code,
        variables,
        trace,
        function,
        parent,
        interpreter,
        analysis,
        scope,
    )
    callee.arguments = tuple(bound.values())
    analysis.results[key] = callee
    analysis.frames.append(callee)
    analysis.stack.append(code)
    try:
        interpreter.run_body(callee, code.body)
    finally:
        analysis.stack.pop()
        analysis.costs[code] = analysis.costs.get(code, 0) + 1 + callee.cost
    if not code.captured and not trace.depth:
        variables.clear()  # nothing can read them again
    return callee


def _copy_unordered(frame: Frame, result: v.Value, arguments: Collection[v.Value]) -> v.Value:
    """Give each call a listing of its own, since one caller may sort it and another not."""
    if type(result) is not v.Container or not result.order_taint or result in arguments:
        return result
    order_taint = replace(result.order_taint)
    return replace(result, heap=frame.heap, fields=dict(result.fields), order_taint=order_taint)


def _bind_arguments(frame: Frame, function: v.Function, arguments: Arguments) -> dict[str, v.Value]:
    code, given, keywords = function.node, arguments.positional, arguments.keywords
    bound: dict[str, v.Value] = {}
    for index, parameter in enumerate(code.parameters):
        name = parameter.name
        if index < len(given) and index < len(code.positional):
            value = given[index]
        elif name in keywords:
            value = keywords[name]
        elif name not in function.defaults:
            value = v.UNKNOWN
        elif arguments.has_unknown_arguments:
            value = v.Option(name, function.defaults[name], from_user=False)
        else:
            value = function.defaults[name]
        default = function.defaults.get(name)
        if type(default) is v.Constant and default.origin and ops.get_default(value) is not default:
            frame.analysis.used.add(default.origin)  # a device that the caller replaces
        if value is v.UNKNOWN and parameter.annotation:
            value = instances.create_annotated_value(frame, function.parent, parameter.annotation)
        if (value is v.TENSOR or value is v.UNKNOWN) and _may_be_moved(function, index, value):
            value = _MODULE_INPUT
        bound[name] = value
    if code.star:
        extra = tuple(given[len(code.positional) :])
        bound[code.star] = v.UNKNOWN if arguments.has_unknown_arguments else v.Tuple(extra)
    if code.double_star:
        others = [(name, value) for name, value in keywords.items() if name not in bound]
        kept = tuple(pair for pair in others if is_significant(pair[0]) or is_relevant(pair[1]))
        is_open = arguments.has_unknown_arguments or len(kept) < len(others)
        bound[code.double_star] = v.Keywords(kept, is_open)
    return bound


def _may_be_moved(function: v.Function, index: int, value: v.Value) -> bool:
    """Whether a parameter is an input of `forward`, or a tensor whose device its function reads."""
    code = function.node
    if not code.placed and code.name != "forward":
        return False
    parameter = code.parameters[index]
    is_tensor = value is v.TENSOR or (parameter.name in code.shaped and not parameter.annotation)
    if code.name == "forward" and function.owner and classes.is_torch_layer(function.owner):
        return is_tensor or (index == 1 and not parameter.annotation)
    return (
        is_tensor and parameter.name in code.placed and "torch" in function.parent.module.libraries
    )


def get_parameter_names(target: v.Value) -> list[str] | None:
    """Return the positional parameters that a callable still takes, if that is known."""
    skipped = 0
    while type(target) is not v.Function:
        if type(target) is v.Bound:
            skipped += 1
            target = target.function
        elif type(target) is v.Partial:
            skipped += len(target.positional)
            target = target.target
        elif type(target) is v.Transformed:
            target = target.target
        elif type(target) is v.Instance and (method := instances.find_call_method(target)):
            target = method
        else:
            return None
    return [parameter.name for parameter in target.node.positional[skipped:]]


def unwrap_function(target: v.Value) -> v.Function | None:
    """Return the function inside bound methods, partials and transforms."""
    while type(target) is not v.Function:
        if type(target) is v.Bound:
            target = target.function
        elif type(target) is v.Partial or type(target) is v.Transformed:
            target = target.target
        else:
            return None
    return target
