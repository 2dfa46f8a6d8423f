"""Assign to the targets of statements, loops and comprehensions."""

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.classes import is_named_tuple
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import attributes, iteration, variables
from jaxcheck_checkers.interpreter.device_literals import record_device_default


def assign_target(frame: Frame, target: ir.Expr, value: v.Value) -> None:
    if type(target) is ir.Name:
        record_device_default(frame, target, target.name, value)
        variables.store_name(frame, target, value)
    elif type(target) is ir.Attribute:
        record_device_default(frame, target, target.name, value)
        attributes.store_field(
            frame,
            target,
            frame.interpreter.evaluate_reference(frame, target.base),
            target.name,
            value,
        )
    elif type(target) is ir.Subscript:
        owner = frame.interpreter.evaluate_reference(frame, target.base)
        index = frame.interpreter.evaluate_operand(frame, target.index)
        key = index.value if type(index) is v.Constant else v.UNKNOWN
        attributes.store_field(frame, target, owner, key, value)
    elif type(target) is ir.Display:
        for item, part in zip(target.items, _unpack_value(frame, target, value), strict=True):
            assign_target(frame, item, part)
    elif type(target) is ir.Starred:
        assign_target(frame, target.value, iteration.create_container(frame, "list", value))


def _unpack_value(frame: Frame, target: ir.Display, value: v.Value) -> list[v.Value]:
    value, count = ops.exclude_none(value), len(target.items)
    items = ops.get_known_items(value)
    if type(value) is v.Instance and is_named_tuple(value.kind):
        items = tuple(value.fields.values())
    if items is not None and len(items) == count:
        return list(items)
    if type(value) is v.Array:  # more likely a tuple that was taken for an array
        return [v.Array(value.level, is_leaf=False)] * count
    if type(value) is v.Container or value is v.STATIC:
        return [ops.widen(iteration.get_element(frame, target, value))] * count
    return [v.UNKNOWN] * count
