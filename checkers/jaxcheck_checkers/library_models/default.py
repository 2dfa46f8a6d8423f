"""What is assumed of an external call that has no model."""

from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST
from jaxcheck_checkers.domain.events import ExternalCall, UseOrder
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.interpreter import calls, functions, iteration
from jaxcheck_checkers.interpreter.model_registry import first_model, last_model
from jaxcheck_checkers.library_specs.host_effects import ORDER_CONSUMERS, ORDER_CONSUMING_METHODS

_CALLBACK_TYPES = (v.Function, v.Bound, v.Partial, v.Transformed)


def create_external_object(call: ExternalCall, name: str = "") -> v.ExternalObject:
    return v.ExternalObject(
        call.frame.heap,
        call.frame.trace.depth,
        {},
        name or call.name,
        call.location,
        call.arguments,
        call.node,
        call.frame.trace,
    )


def invoke_callable(call: ExternalCall, target: v.Value, arguments: Arguments) -> v.Value:
    """Call something on behalf of `call`, within the same transforms."""
    return calls.call_value(call.frame, call.node, target, arguments, call.context)


def call_callbacks(call: ExternalCall) -> None:
    """Call the functions that a library is given. Inside a trace they may be host callbacks."""
    if call.frame.trace == HOST:
        for value in call.arguments.values():
            if type(value) in _CALLBACK_TYPES and functions.unwrap_function(value):
                calls.call_back(call.frame, call.node, value)


@first_model(lambda name, method: name in ORDER_CONSUMERS or method in ORDER_CONSUMING_METHODS)
def model_use_order(call: ExternalCall) -> None:
    if call.method == "index":
        iteration.record_order_use(
            call.frame, call.receiver_node, call.receiver or v.UNKNOWN, "index"
        )
    elif call.name != "zip" or not _has_shared_order(call):
        for index, value in enumerate(call.arguments.positional):
            iteration.record_order_use(
                call.frame, call.get_argument_node(index), value, call.callee_text
            )


@first_model(lambda name, method: method == "backward")
def model_train_in_order(call: ExternalCall) -> None:
    if order_taint := call.scope.order_taint:
        call.frame.events.append(
            UseOrder(call.frame, call.node, call.scope, order_taint, "training")
        )


def _has_shared_order(call: ExternalCall) -> bool:
    """Lists that were filled in one loop pair up correctly, whatever its order."""
    orders = {
        iteration.get_order_taint(call.frame, call.node, x) for x in call.arguments.positional
    }
    return len(orders) == 1 and (len(call.arguments.positional) == 1 or None not in orders)


@last_model
def model_unmodelled(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.Entropy:
        return call.receiver
    call_callbacks(call)
    is_class = not call.method and call.name.rpartition(".")[2][:1].isupper()
    return create_external_object(call) if is_class else v.UNKNOWN
