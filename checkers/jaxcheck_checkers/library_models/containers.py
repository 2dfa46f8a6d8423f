"""The methods of lists, sets and dictionaries."""

from msgspec.structs import replace

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, Sort
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.interpreter import attributes, iteration
from jaxcheck_checkers.interpreter.model_registry import method_model
from jaxcheck_checkers.library_specs.arrays import MUTATING_METHODS
from jaxcheck_checkers.name_heuristics import is_settings_name

_ADDING = ("append", "appendleft", "add", "insert")


@method_model(*MUTATING_METHODS)
def model_mutate(call: ExternalCall) -> v.Value | None:
    frame, owner, method = call.frame, call.direct_receiver, call.method
    if type(owner) is v.Keywords and method in ("pop", "setdefault"):
        return model_get(call)
    if type(owner) is not v.Container:
        # Other methods, such as Optax's `update`, often return a changed copy.
        if (
            call.is_discarded
            and method in ("append", "appendleft", "extend")
            and type(owner) is not v.Array
        ):
            attributes.record_write(frame, call.receiver_node, v.UNKNOWN, None, v.UNKNOWN, method)
        return None
    attributes.record_write(frame, call.receiver_node, owner, None, call.first, method)
    if frame.scope.guards & Guard.DEAD:
        return v.UNKNOWN
    if method not in _ADDING:
        frame.heap.write(owner)
    if method in _ADDING and call.arguments.positional:
        attributes.add_item(frame, owner, ops.widen(call.arguments.positional[-1]))
    elif method == "sort":
        if owner.order_taint:
            frame.events.append(Sort(frame, call.node, frame.scope, owner.order_taint))
        owner.rest, owner.order_taint = ops.widen(ops.join_elements(owner)), None
        owner.fields.clear()
    elif method == "update" and owner.kind == "dict":
        _update_dict(call, owner)
    elif method in ("extend", "update"):
        attributes.extend_container(frame, call.get_argument_node(0), owner, call.first)
    else:
        removed = model_get(call) if owner.kind == "dict" else ops.widen(ops.join_elements(owner))
        owner.rest = owner.rest or (v.UNKNOWN if owner.kind == "dict" else removed)
        return removed or v.UNKNOWN
    return v.NONE


def _update_dict(call: ExternalCall, owner: v.Container) -> None:
    entries: dict[object, v.Value] = dict(call.arguments.keywords.items())
    source = call.first
    if type(source) is v.Container:
        entries |= source.fields
    is_whole = type(source) is v.Container and source.kind == "dict" and source.rest is None
    if call.arguments.has_unknown_arguments or (call.arguments.positional and not is_whole):
        owner.rest = v.UNKNOWN
    for key, value in entries.items():
        attributes.store_field(call.frame, call.receiver_node, owner, key, value)


@method_model("get")
def model_get(call: ExternalCall) -> v.Value | None:
    owner, key = call.direct_receiver, ops.get_constant(call.first)
    default = call.get_argument(1) or v.NONE
    if type(owner) is v.Keywords:
        absent = (
            v.Option(str(key), default, from_user=False) if owner.has_unknown_arguments else default
        )
        return dict(owner.items).get(str(key), absent)
    if type(owner) is v.Container:
        return ops.widen(ops.join(attributes.get_entry(call.frame, call.node, owner, key), default))
    is_settings = is_settings_name(call.callee_text.rpartition(".")[0])
    return v.Option(key, default) if is_settings and isinstance(key, str) else None


@method_model("items", "values", "keys")
def model_view(call: ExternalCall) -> v.Value | None:
    owner, order_taint = call.direct_receiver, None
    if type(owner) is v.Container:
        call.frame.heap.read(owner)
        key, item = (
            iteration.get_element(call.frame, call.node, owner),
            ops.widen(ops.join_elements(owner)),
        )
        order_taint = owner.order_taint
    elif type(owner) is v.Array:
        key, item = v.UNKNOWN, owner
    else:
        return None
    element = {"keys": key, "values": item, "items": v.Tuple((key, item))}[call.method]
    return iteration.create_container(call.frame, "iterator", element, order_taint)


@method_model("copy", "union", "difference", "intersection")
def model_copy(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    if type(owner) is v.Container:
        return replace(
            owner,
            heap=call.frame.heap,
            depth=call.frame.trace.depth,
            fields=dict(owner.fields),
            is_argument=False,
        )
    return v.Array(owner.level, owner.is_leaf) if type(owner) is v.Array else None


@method_model("replace", "_replace", "apply_gradients")
def model_replace_fields(call: ExternalCall) -> v.Value | None:
    owner = call.direct_receiver
    if type(owner) is v.Instance or type(owner) is v.ExternalObject:
        fields = owner.fields | call.arguments.keywords
        return replace(owner, heap=call.frame.heap, depth=call.frame.trace.depth, fields=fields)
    return owner if type(owner) is v.Array else None
