"""What iterating over a value gives, and in what order."""

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import OrderTaint
from jaxcheck_checkers.domain.events import Iterate, UseOrder
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import calls
from jaxcheck_checkers.interpreter.model_registry import ITERATION_MODELS

MAX_WRAPPER_DEPTH = 3


def create_container(
    frame: Frame, kind: str, element: v.Value, order_taint: OrderTaint | None = None
) -> v.Container:
    """Return a new collection of unknown length."""
    return v.Container(frame.heap, frame.trace.depth, {}, kind, element, order_taint)


def get_element(frame: Frame, node: ir.Node, source: v.Value, nesting: int = 0) -> v.Value:
    if type(source) is v.Container:
        frame.heap.read(source)
        if source.kind != "dict":
            return ops.join_elements(source)
        return v.TEXT if source.fields and source.rest is None else v.UNKNOWN
    if type(source) is v.Tuple:
        return ops.join_all(source.items)
    if type(source) is v.Array:
        return source if source.is_leaf else v.UNKNOWN
    if type(source) is v.Tensor:
        return v.Tensor(source.device, source.dtype)
    if source in (v.STATIC, v.TEXT) or type(source) is v.NumpyArray:
        return source
    if nesting > MAX_WRAPPER_DEPTH:
        return v.UNKNOWN
    if type(source) is v.OneOf:
        options = [option for option in source.options if option != v.NONE]
        return calls.run_alternatives(
            frame, node, options, lambda x: get_element(frame, node, x, nesting + 1)
        )
    if type(source) is v.ExternalObject:
        frame.events.append(Iterate(frame, node, frame.scope, source))
        if hook := ITERATION_MODELS.get(source.name):
            return hook(frame, node, source)
    elif type(source) is v.Instance:
        if method := classes.find_method(source, "__iter__"):
            iterator = calls.call_value(frame, node, method, Arguments())
            if iterator is not source:
                return get_element(frame, node, iterator, nesting + 1)
        if method := classes.find_method(source, "__next__", "__getitem__"):
            return calls.call_value(frame, node, method, Arguments(has_unknown_arguments=True))
    return v.UNKNOWN


def get_order_taint(frame: Frame, node: ir.Node, source: v.Value) -> OrderTaint | None:
    if type(source) is v.OneOf:
        return next(filter(None, (get_order_taint(frame, node, x) for x in source.options)), None)
    if type(source) is not v.Container:
        return None
    if source.kind == "set" and ops.is_text(ops.join_elements(source)):
        return OrderTaint(frame.locate(node), ir.unparse(node), "set")
    return source.order_taint


def record_order_use(frame: Frame, node: ir.Node, source: v.Value, operation: str) -> None:
    if order_taint := get_order_taint(frame, node, source):
        frame.events.append(UseOrder(frame, node, frame.scope, order_taint, operation))
