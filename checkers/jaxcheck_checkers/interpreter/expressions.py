"""Evaluate expressions."""

from collections.abc import Callable
from sys import intern
from typing import Any

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import Capture, DeviceIndex
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import (
    attributes,
    calls,
    conditions,
    iteration,
    operators,
    variables,
)
from jaxcheck_checkers.interpreter.device_literals import (
    apply_device_guards,
    create_device_literal,
    join_branches,
    record_device_default,
)
from jaxcheck_checkers.interpreter.targets import assign_target
from jaxcheck_checkers.library_specs.devices import HARDWARE_LITERAL
from jaxcheck_checkers.name_heuristics import is_hardware_name

_HARDWARE_PREFIXES = ("cuda", "mps", "gpu", "tpu", "nccl", "torch.cuda.")


def evaluate(frame: Frame, node: ir.Expr) -> v.Value:
    return _EVALUATORS[type(node)](frame, node)


def _evaluate_literal(frame: Frame, node: ir.Literal) -> v.Value:
    value = evaluate_operand(frame, node)
    text = node.value
    if type(text) is str and text.startswith("cuda:") and text[5:].isdecimal() and int(text[5:]):
        frame.events.append(DeviceIndex(frame, node, frame.scope, text))
    return value


def evaluate_operand(frame: Frame, node: ir.Expr) -> v.Value:
    """Evaluate something that is only listed or compared, so that a literal asks for nothing."""
    if type(node) is not ir.Literal:
        return _EVALUATORS[type(node)](frame, node)
    text = node.value
    if (
        type(text) is str
        and text.startswith(_HARDWARE_PREFIXES)
        and HARDWARE_LITERAL.fullmatch(text)
    ):
        return create_device_literal(frame, node, text)
    return v.Constant(text)


def evaluate_reference(frame: Frame, node: ir.Expr) -> v.Value:
    """Evaluate something that is about to be called or looked into."""
    if type(node) is ir.Attribute:
        node.name = intern(node.name)
        owner = evaluate_reference(frame, node.base)
        if frame.trace.depth and _is_static_field(owner, node.name):
            # Replacing the object leaves this field as it was, so the read cannot go stale.
            while (
                frame.events
                and type(last := frame.events[-1]) is Capture
                and last.node is node.base
            ):
                frame.events.pop()
        return attributes.get_attribute(frame, node, owner, node.name)
    return _EVALUATORS[type(node)](frame, node)


def _is_static_field(owner: v.Value, name: str) -> bool:
    if type(owner) is v.Instance:
        return classes.is_pytree(owner.kind) and classes.is_static_field(owner.kind, name)
    return name in classes.STATIC_STATE_FIELDS


def _evaluate_attribute(frame: Frame, node: ir.Attribute) -> v.Value:
    value = evaluate_reference(frame, node)
    if type(value) is v.Member:
        if node.name == "is_cuda":
            return v.Condition(Guard.CUDA, 0)
        return attributes.resolve_member(frame, node, value)
    if type(value) is v.OneOf:
        settled = (
            attributes.resolve_member(frame, node, x) if type(x) is v.Member else x
            for x in value.options
        )
        return ops.join_all(settled)
    if type(value) is v.External and HARDWARE_LITERAL.fullmatch(value.name):
        return create_device_literal(frame, node, value.name)
    return value


def _evaluate_subscript(frame: Frame, node: ir.Subscript) -> v.Value:
    return attributes.get_item(
        frame, node, evaluate(frame, node.base), evaluate_operand(frame, node.index)
    )


def _evaluate_call(frame: Frame, node: ir.Call) -> v.Value:
    frame.cost += 1
    target = evaluate_reference(frame, node.function)
    arguments = Arguments([], {}, False, 0)
    for argument in node.arguments:
        if type(argument) is ir.Starred:
            spread = evaluate(frame, argument.value)
            items = ops.get_known_items(spread)
            if items is None:
                arguments.has_unknown_arguments = True
                arguments.unlisted = iteration.get_element(frame, argument, spread)
            elif not arguments.has_unknown_arguments:
                arguments.positional += items
        else:
            value = _EVALUATORS[type(argument)](frame, argument)
            if not arguments.has_unknown_arguments:
                arguments.positional.append(value)
    for name, argument in node.keywords.items():
        arguments.keywords[name] = _EVALUATORS[type(argument)](frame, argument)
    for argument in node.spread:
        _spread_keywords(arguments, evaluate(frame, argument))
    return calls.call_value(frame, node, target, arguments)


def _spread_keywords(arguments: Arguments, mapping: v.Value) -> None:
    if type(mapping) is v.Keywords:
        arguments.keywords.update(mapping.items)
        arguments.has_unknown_arguments |= mapping.has_unknown_arguments
    elif type(mapping) is v.Container and mapping.kind == "dict":
        arguments.keywords.update((str(key), value) for key, value in mapping.fields.items())
        arguments.has_unknown_arguments |= mapping.rest is not None
    else:
        arguments.has_unknown_arguments = True


def _evaluate_display(frame: Frame, node: ir.Display) -> v.Value:
    items = [evaluate_operand(frame, item) for item in node.items]
    if len(items) > operators.MAX_DISPLAY_LENGTH or any(
        type(item) is ir.Starred for item in node.items
    ):
        kind = "set" if node.kind == "set" else "list"
        return iteration.create_container(frame, kind, ops.widen(ops.join_all(items)))
    if node.kind == "tuple":
        return v.Tuple(tuple(items))
    made = v.Container(frame.heap, frame.trace.depth, dict(enumerate(items)), node.kind)
    made.scope = frame.scope
    return made


def _evaluate_starred(frame: Frame, node: ir.Starred) -> v.Value:
    return iteration.get_element(frame, node, evaluate(frame, node.value))


def _evaluate_dict_display(frame: Frame, node: ir.DictDisplay) -> v.Value:
    made = v.Container(frame.heap, frame.trace.depth, {}, "dict", scope=frame.scope)
    for key_node, value_node in zip(node.keys, node.values, strict=True):
        key = key_node and evaluate_operand(frame, key_node)
        value = v.UNKNOWN if _is_plain_table_row(frame, value_node) else evaluate(frame, value_node)
        if type(key) is v.Constant:
            made.fields[key.value] = value
        elif key is None and type(value) is v.Container:
            made.fields.update(value.fields)
            made.rest = made.rest or value.rest
        else:
            made.rest = ops.join(made.rest or value, value) if key else v.UNKNOWN
    return made


def _is_plain_table_row(frame: Frame, node: ir.Expr) -> bool:
    """Recognise a library's `TABLE = {"a": describe(size=1)}`, which no rule needs to run."""
    if frame.function or frame.analysis.is_for_script or type(node) is not ir.Call:
        return False
    callee, tracked_names = node.function, frame.module.tracked_names
    return (
        type(callee) is ir.Name
        and type(frame.variables.get(callee.name)) is v.Function
        and callee.name not in tracked_names
        and all(_is_plain_constant(frame, part) for part in ir.list_children(node)[1:])
    )


def _is_plain_constant(frame: Frame, node: ir.Node) -> bool:
    if type(node) is ir.Name:
        return node.name.isupper() and node.name not in frame.module.tracked_names
    if type(node) is ir.Literal:
        return not str(node.value).startswith(_HARDWARE_PREFIXES)
    return type(node) in (ir.Display, ir.Operation) and all(
        _is_plain_constant(frame, part) for part in ir.list_children(node)
    )


def _evaluate_operation(frame: Frame, node: ir.Operation) -> v.Value:
    if (
        node.operator == "Format"
        and len(node.operands) == 2
        and ir.unparse(node.operands[0]) == "'cuda:'"
    ):
        return operators.create_indexed_device(frame, node, evaluate(frame, node.operands[1]))
    operands = [_EVALUATORS[type(operand)](frame, operand) for operand in node.operands]
    return operators.apply_operator(frame, node, operands)


def _evaluate_compare(frame: Frame, node: ir.Compare) -> v.Value:
    return conditions.compare_values(
        frame, node, evaluate_operand(frame, node.left), evaluate_operand(frame, node.right)
    )


def _evaluate_logic(frame: Frame, node: ir.Logic) -> v.Value:
    return conditions.evaluate_test(frame, node, operation="").value


def _evaluate_choice(frame: Frame, node: ir.Choice) -> v.Value:
    decision, outer, results = conditions.evaluate_test(frame, node.test), frame.scope, []
    for holds, guards, arm in (
        (True, decision.if_true, node.then),
        (False, decision.if_false, node.otherwise),
    ):
        frame.scope = frame.create_branch_scope(outer, node, holds, guards, decision.value)
        hidden = conditions.narrow_types(frame, node.test)
        value = apply_device_guards(frame, evaluate(frame, arm), guards)
        frame.variables.update(hidden)
        if not guards & Guard.DEAD:
            results.append((value, guards))
    frame.scope = outer
    if [value for value, _ in results] == [v.TRUE, v.FALSE]:
        return v.Condition(decision.if_true, decision.if_false)
    return join_branches(frame, results)


def begin_loop(frame: Frame, node: ir.Node, target: ir.Expr, source_node: ir.Expr) -> None:
    """Open the scope of one pass over `source_node`, with `target` bound."""
    source = evaluate(frame, source_node)
    element = iteration.get_element(frame, source_node, source)
    guards = Guard.SOME_DEVICE if is_hardware_name(ir.get_last_name(source_node)) else 0
    if type(element) is v.DeviceCount:  # from `range(device_count())`
        guards, element = element.guard | Guard.COUNT, v.UNKNOWN
    frame.scope = frame.scope.create_child(node, "loop", guards, source)
    frame.scope.order_taint = (
        iteration.get_order_taint(frame, source_node, source) or frame.scope.order_taint
    )
    if type(node) is ir.Clause:  # its targets are private, whatever else bears their names
        names = [part.name for part in ir.walk(target) if type(part) is ir.Name]
        frame.variables.update(dict.fromkeys(names, v.UNKNOWN))
    assign_target(frame, target, ops.widen(element))


def _evaluate_comprehension(frame: Frame, node: ir.Comprehension) -> v.Value:
    outer, names = frame.scope, frame.variables
    hidden = {name: names.get(name) for name in node.binds}
    for clause in node.clauses:
        begin_loop(frame, clause, clause.target, clause.source)
        for test in clause.tests:
            guards = conditions.evaluate_test(frame, test).if_true
            conditions.narrow_types(frame, test)
            frame.scope = frame.scope.create_child(test, "then", guards)
    element = ops.widen(
        apply_device_guards(frame, evaluate(frame, node.element), frame.scope.guards)
    )
    order_taint = (
        frame.scope.order_taint if frame.scope.order_taint is not outer.order_taint else None
    )
    frame.scope = outer
    for name, old in hidden.items():
        if old is None:
            names.pop(name, None)
        else:
            names[name] = old
    if node.kind == "dict" and type(element) is v.Tuple:
        element = element.items[1]
    return iteration.create_container(
        frame, node.kind, element, None if node.kind == "set" else order_taint
    )


def _evaluate_walrus(frame: Frame, node: ir.Walrus) -> v.Value:
    value = evaluate(frame, node.value)
    assign_target(frame, node.target, value)
    return value


def _evaluate_yield(frame: Frame, node: ir.Yield) -> v.Value:
    value = evaluate(frame, node.value)
    if type(frame.result) is v.Container:
        if node.delegates:
            order_taint = iteration.get_order_taint(frame, node.value, value)
            frame.result.order_taint = order_taint or frame.result.order_taint
            value = iteration.get_element(frame, node, value)
        attributes.add_item(frame, frame.result, ops.widen(value))
    return v.UNKNOWN


def make_function(frame: Frame, node: ir.Function) -> v.Function:
    defaults = {}
    for parameter in node.parameters:
        if parameter.default:
            value = defaults[parameter.name] = evaluate(frame, parameter.default)
            record_device_default(frame, parameter, parameter.name, value)
    return v.Function(
        frame.heap, frame.trace.depth, {}, node, frame, frame.scope, defaults, frame.defining
    )


def _evaluate_lambda(frame: Frame, node: ir.Function) -> v.Value:
    function = make_function(frame, node)
    frame.analysis.definitions.append((function, function))
    return function


_EVALUATORS: dict[type, Callable[[Frame, Any], v.Value]] = {
    ir.Literal: _evaluate_literal,
    ir.Name: variables.load_name,
    ir.Attribute: _evaluate_attribute,
    ir.Subscript: _evaluate_subscript,
    ir.Call: _evaluate_call,
    ir.Starred: _evaluate_starred,
    ir.Display: _evaluate_display,
    ir.DictDisplay: _evaluate_dict_display,
    ir.Operation: _evaluate_operation,
    ir.Compare: _evaluate_compare,
    ir.Logic: _evaluate_logic,
    ir.Choice: _evaluate_choice,
    ir.Comprehension: _evaluate_comprehension,
    ir.Walrus: _evaluate_walrus,
    ir.Yield: _evaluate_yield,
    ir.Function: _evaluate_lambda,
}
