"""What a test decides, and what it proves about the hardware on each side."""

import operator
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard, join_guards
from jaxcheck_checkers.domain.tensor_types import combine_tensors
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.device_literals import (
    get_device_literals,
    record_device_mismatch,
)
from jaxcheck_checkers.interpreter.tracing import record_concretization
from jaxcheck_checkers.library_specs.devices import HARDWARE_LITERAL, LAUNCHER_VARIABLES
from jaxcheck_checkers.name_heuristics import (
    is_accelerated_mode,
    is_hardware_name,
    is_key_name,
    is_seed_name,
    is_seed_or_generator_name,
    is_type_test,
)

_FOLDS: dict[str, Callable[[Any, Any], object]] = {
    "Eq": operator.eq,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": lambda item, items: item in items,
}
_NEGATED = {"NotEq": "Eq", "IsNot": "Is", "NotIn": "In"}
_MIRRORED = {"Lt": "Gt", "LtE": "GtE", "Gt": "Lt", "GtE": "LtE"}
_NEVER_NONE = (
    v.Function,
    v.Class,
    v.Instance,
    v.ExternalObject,
    v.Tuple,
    v.Container,
    v.Partial,
    v.Bound,
)
_TYPE_CHECKING = v.External("typing.TYPE_CHECKING")
_CHOICES = Guard.DEVICE_TESTS | Guard.FLAG
_FLAG = v.Condition(Guard.FLAG, Guard.FLAG)
_UNDECIDED = v.Condition(Guard.UNDECIDED, Guard.UNDECIDED)
_SEED_FLAG = v.Condition(Guard.FLAG | Guard.SEED_TEST, Guard.FLAG | Guard.SEED_TEST)
BUILD_CONDITION = v.Condition(0, Guard.NO_CUDA)  # true for a build with CUDA, even without a GPU
HARDWARE_CONDITION = v.Condition(Guard.SOME_DEVICE, Guard.SOME_DEVICE)


class Decision(Struct, gc=False):
    value: v.Value
    if_true: int  # includes `Guard.DEAD` when the test cannot hold
    if_false: int


def evaluate_test(frame: Frame, node: ir.Expr, operation: str = "if") -> Decision:
    if type(node) is ir.Logic:
        return _evaluate_logic(frame, node, operation)
    value = frame.interpreter.evaluate(frame, node)
    record_concretization(frame, node, value, operation)
    return Decision(value, *_get_branch_guards(node, value))


def _get_branch_guards(node: ir.Expr, value: v.Value) -> tuple[int, int]:
    if type(value) is v.Constant:
        return (0, Guard.DEAD) if value.value else (Guard.DEAD, 0)
    if type(value) is v.DeviceCount:
        return value.guard, Guard.NO_CUDA
    if value == _TYPE_CHECKING:
        return Guard.DEAD, 0
    if type(value) is v.External and value.name.endswith("is_available"):
        return 0, 0  # the function itself, which is always true
    if type(value) in (v.Function, v.Bound, v.Class):
        return 0, Guard.DEAD
    if value is BUILD_CONDITION:
        return 0, Guard.NO_CUDA
    if type(value) is v.Condition and (value.if_true | value.if_false) & Guard.DEVICE_TESTS:
        return value.if_true, value.if_false
    if_true = if_false = _get_name_guards(node, value)
    if if_true & Guard.SOME_DEVICE:
        return if_true, if_false  # it chooses the device, and nothing else
    if type(node) is ir.Name and node.name.isupper():
        if_true |= Guard.SWITCHED
    for option in ops.get_alternatives(value):
        condition = option if type(option) is v.Condition else _to_condition(option)
        if_true, if_false = if_true | condition.if_true, if_false | condition.if_false
    return if_true, if_false


def _get_name_guards(node: ir.Expr, value: v.Value) -> int:
    """Return what the names in an undecided condition say that it is about."""
    subject = node.left if type(node) is ir.Compare else node
    name = ir.get_last_name(subject)
    if name == "hasattr" and type(subject) is ir.Call:
        name = " ".join(map(str, ir.list_literal_arguments(subject)))
    guards = Guard.SOME_DEVICE if mentions_hardware(node) else 0
    is_key_test = type(node) is ir.Compare and node.operator.startswith("Is") and is_key_name(name)
    if is_key_test or is_seed_or_generator_name(name) or seed_provenance.has_seed_option(value):
        guards |= Guard.SEED_TEST
    if type(subject) is ir.Literal and subject.value in LAUNCHER_VARIABLES:
        return guards | Guard.ACCELERATED_MODE  # as in `"RANK" in os.environ`
    return guards | (Guard.ACCELERATED_MODE if is_accelerated_mode(name) else 0)


def _to_condition(value: v.Value) -> v.Condition:
    return _FLAG if type(value) is v.Option and value.from_user else _UNDECIDED


def mentions_hardware(node: ir.Node) -> bool:
    if type(node) is ir.Logic:
        return any(map(mentions_hardware, node.operands))
    if type(node) is ir.Compare:
        return mentions_hardware(node.left) or mentions_hardware(node.right)
    if type(node) is ir.Call and any(map(mentions_hardware, node.arguments)):
        return True
    if type(node) is ir.Literal:
        return type(node.value) is str and is_hardware_name(node.value)
    if type(node) is ir.Attribute and node.name in ("type", "index"):
        return mentions_hardware(node.base)
    return is_hardware_name(ir.get_last_name(node))


def _evaluate_logic(frame: Frame, node: ir.Logic, operation: str) -> Decision:
    if node.operator == "Not":
        inner = evaluate_test(frame, node.operands[0], operation or "not")
        return _create_decision(inner.if_false, inner.if_true)
    is_and, outer = node.operator == "And", frame.scope
    goes_on, stops, results = 0, Guard.DEAD, []
    hidden: dict[str, v.Value] = {}
    for operand in node.operands:
        if operation or operand is not node.operands[-1]:
            part = evaluate_test(frame, operand, operation or node.operator.lower())
        else:  # the last operand of `a or b` is only passed on
            value = frame.interpreter.evaluate(frame, operand)
            part = Decision(value, *_get_branch_guards(operand, value))
        on, stop = (part.if_true, part.if_false) if is_and else (part.if_false, part.if_true)
        if not goes_on & Guard.DEAD:
            stops = join_guards(stops, stop)
            if not stop & Guard.DEAD or operand is node.operands[-1]:
                results.append(part.value)
        goes_on |= on
        hidden.update(narrow_types(frame, operand))
        frame.scope = outer.create_child(operand, "then", goes_on)
    frame.scope = outer
    frame.variables.update(hidden)
    decision = _create_decision(goes_on, stops) if is_and else _create_decision(stops, goes_on)
    if results and type(results[-1]) not in (v.Condition, v.DeviceCount):
        is_test = is_and and (goes_on | stops) & _CHOICES and not get_device_literals(results[-1])
        if not is_test and not any(type(result) is v.Condition for result in results[:1]):
            decision.value = ops.join_all(results)
    return decision


def _create_decision(if_true: int, if_false: int) -> Decision:
    if (if_true | if_false) & Guard.DEAD:
        return Decision(v.FALSE if if_true & Guard.DEAD else v.TRUE, if_true, if_false)
    return Decision(v.Condition(if_true, if_false), if_true, if_false)


def narrow_types(frame: Frame, test: ir.Expr) -> dict[str, v.Value]:
    """Stop treating as tracers the variables whose type is tested. Return their old values."""
    hidden = {}
    if type(test) is ir.Logic:
        for operand in test.operands:
            hidden.update(narrow_types(frame, operand))
    elif type(test) is ir.Compare:
        return narrow_types(frame, test.left)
    elif type(test) is ir.Call and test.arguments and is_type_test(ir.get_last_name(test)):
        root = ir.get_root_name(test.arguments[0])
        if root and type(value := frame.variables.get(root.name)) is v.Array:
            hidden[root.name], frame.variables[root.name] = value, v.UNKNOWN
    return hidden


def negate_value(value: v.Value) -> v.Value:
    if type(value) is v.Constant:
        return v.Constant(not value.value)
    return v.Condition(value.if_false, value.if_true) if type(value) is v.Condition else value


def compare_values(frame: Frame, node: ir.Compare, left: v.Value, right: v.Value) -> v.Value:
    kind = _NEGATED.get(node.operator, node.operator)
    result = _compare_values(frame, node, kind, left, right)
    return negate_value(result) if node.operator in _NEGATED else result


def _compare_values(
    frame: Frame, node: ir.Compare, kind: str, left: v.Value, right: v.Value
) -> v.Value:
    if type(right) is v.DeviceCount and type(left) is not v.DeviceCount:
        left, right, kind = right, left, _MIRRORED.get(kind, kind)
    if type(left) is v.DeviceCount:
        return _compare_count(left, kind, ops.get_constant(right))
    if kind not in ("Is", "In") and v.Tensor in (type(left), type(right)):
        record_device_mismatch(frame, (node.left, node.right), (left, right))
        return replace(combine_tensors((left, right)), dtype="")
    if kind == "Is":
        if right == v.NONE and type(left) is v.Constant:
            return v.Constant(left.value is None)
        if right == v.NONE and (type(left) in _NEVER_NONE or left is v.FIXED):
            return v.FALSE
    elif test := find_device_test(frame, left, right):
        is_backend = ir.get_last_name(node.left) in ("platform", "default_backend")
        return v.Condition(test.if_true, Guard.NO_CUDA) if is_backend and test.if_true else test
    else:
        first, second = ops.get_constant(left), ops.get_constant(right)
        if first is not v.UNKNOWN and second is not v.UNKNOWN:
            try:
                return v.Constant(bool(_FOLDS[kind](first, second)))
            except TypeError:
                return v.UNKNOWN
        if kind != "In" and v.Array in (type(left), type(right)):
            if any(ops.is_text(x) or type(x) is v.Tuple or x == v.NONE for x in (left, right)):
                return v.UNKNOWN
            return v.Array(max(ops.get_trace_level(left), ops.get_trace_level(right)))
    for option in ops.get_alternatives(left) + ops.get_alternatives(right):
        if type(option) is v.Condition and kind in ("Is", "Eq") and type(right) is v.Constant:
            return option if right.value else negate_value(option)
        if type(option) is v.Option and option.from_user:
            return _SEED_FLAG if is_seed_name(option.name) else _FLAG
    return v.UNKNOWN


def find_device_test(frame: Frame, *operands: v.Value) -> v.Condition | None:
    """Return the meaning of a comparison with a device's name, if it is one."""
    for operand in operands:
        frame.analysis.used.update(x.origin for x in get_device_literals(operand) if x.origin)
    for operand in reversed(operands):
        literal = ops.get_constant(operand)
        names = literal if isinstance(literal, tuple) else (literal,)
        if literal == "cpu" and any(map(get_device_literals, operands)):
            return v.Condition(0, Guard.SOME_DEVICE)
        if literal == "cpu":
            return v.Condition(Guard.UNDECIDED, Guard.SOME_DEVICE)
        if any(isinstance(name, str) and HARDWARE_LITERAL.fullmatch(name) for name in names):
            if literal == "mps":
                return v.Condition(Guard.MPS, 0)
            return v.Condition(Guard.CUDA if len(names) == 1 else Guard.SOME_DEVICE, 0)
    return None


def _compare_count(count: v.DeviceCount, kind: str, other: object) -> v.Value:
    several = count.guard | Guard.COUNT
    if type(other) is not int or kind in ("In", "Is"):
        return v.Condition(several, several)
    holds = [bool(_FOLDS[kind](devices, other)) for devices in (0, 1, 2)]
    if holds[0] != holds[1] == holds[2]:  # it tells none from some
        sides = (count.guard, Guard.NO_CUDA)
    elif holds[0] == holds[1]:
        sides = (several, 0)
    else:  # `== 1`
        return v.Condition(several, Guard.COUNT)
    return v.Condition(*(sides[::-1] if holds[0] else sides))
