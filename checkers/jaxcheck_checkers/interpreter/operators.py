"""What arithmetic, slices and formatting give for known operands."""

import operator
from collections.abc import Callable

from jaxcheck_checkers.domain import seed_provenance, tensor_types
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeviceIndex, UseHash
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import attributes, iteration
from jaxcheck_checkers.interpreter.device_literals import (
    create_device_literal,
    get_device_literals,
    record_device_mismatch,
)
from jaxcheck_checkers.library_specs.randomness import STRING_HASH

MAX_DISPLAY_LENGTH = 32
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
}


def apply_operator(frame: Frame, node: ir.Operation, operands: list[v.Value]) -> v.Value:
    kind = node.operator
    if kind == "Slice":
        return v.Tuple(tuple(operands))
    if kind == "Opaque":
        return v.UNKNOWN
    level, is_fixed = -1, True
    for operand in operands:
        if type(operand) is v.Entropy:
            if kind == "Mod" and operand is operands[0] and operand.source == STRING_HASH:
                frame.events.append(UseHash(frame, node, frame.scope, operand))
            return operand
        if type(operand) is v.Array:
            level = max(level, operand.level)
        is_fixed = is_fixed and (type(operand) is v.Constant or operand is v.FIXED)
    first = operands[0] if operands else v.TEXT
    if kind == "Format":
        return v.TEXT
    if get_device_literals(first) and type(first) is v.Constant and ":" in str(first.value):
        return first  # "cuda:" + str(rank)
    if ops.is_text(first):
        return v.TEXT
    is_in_place = frame.assignment and frame.assignment.augmented and frame.assignment.value is node
    if is_in_place and kind == "Add" and type(first) is v.Container:
        attributes.record_write(frame, node.operands[0], first, None, operands[1], "extend")
        attributes.extend_container(frame, node.operands[1], first, operands[1])
        return first
    if type(first) is v.Container or type(first) is v.Tuple:
        return _combine_collections(frame, kind, operands)
    if level >= 0:
        return v.Array(level)
    if is_fixed:
        return _fold_constants(kind, operands)
    types = set(map(type, operands))
    if v.Tensor in types:
        record_device_mismatch(frame, node.operands, operands)
        return tensor_types.combine_tensors(operands)
    if v.PATH in operands:
        return v.PATH
    if v.NumpyArray in types:
        return _combine_arrays(kind, operands)
    if type(first) is v.DeviceCount and kind in ("Sub", "FloorDiv"):
        return first
    return seed_provenance.derive_number(node, operands)


def _combine_arrays(kind: str, operands: list[v.Value]) -> v.Value:
    """Dividing keeps a float32 array as it is, but arrays of integers are far more common."""
    is_reciprocal = kind == "Div" and type(operands[0]) is v.Constant
    return v.NumpyArray(is_reciprocal or v.NumpyArray(True) in operands)


def create_indexed_device(frame: Frame, node: ir.Node, index: v.Value) -> v.Value:
    if type(index) is v.Constant and type(index.value) is int and index.value > 0:
        frame.events.append(DeviceIndex(frame, node, frame.scope, f"cuda:{index.value}"))
    return create_device_literal(frame, node, "cuda:{}")


def _fold_constants(kind: str, operands: list[v.Value]) -> v.Value:
    numbers = [ops.get_constant(operand) for operand in operands]
    if kind in _ARITHMETIC and len(numbers) == 2:
        left, right = numbers
        if type(left) is int and type(right) is int and abs(left) + abs(right) < 2**32:
            return v.Constant(_ARITHMETIC[kind](left, right))
    return v.FIXED


def _combine_collections(frame: Frame, kind: str, operands: list[v.Value]) -> v.Value:
    """Concatenate sequences, or combine sets."""
    if kind == "Add" and all(type(operand) is v.Tuple for operand in operands):
        items = tuple(item for operand in operands for item in ops.get_known_items(operand) or ())
        if len(items) <= MAX_DISPLAY_LENGTH:
            return v.Tuple(items)
    parts = [operand for operand in operands if type(operand) is v.Container]
    if not parts or parts[0].kind == "dict":
        return v.UNKNOWN
    parts = parts[:1] if kind in ("Sub", "BitAnd") else parts
    element = ops.join_all(ops.join_elements(part) for part in parts if part.fields or part.rest)
    order_taint = next((part.order_taint for part in parts if part.order_taint), None)
    return iteration.create_container(frame, parts[0].kind, ops.widen(element), order_taint)
