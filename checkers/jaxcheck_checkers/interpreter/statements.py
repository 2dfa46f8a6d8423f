"""Run statements. Every branch is read once, and what they leave behind is joined."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from jaxcheck_checkers.domain import classes, seed_provenance
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST, Scope
from jaxcheck_checkers.domain.events import ExternalCall, GpuRequirement, UseOrder
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard, join_guards
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import calls, conditions, definitions, expressions, variables
from jaxcheck_checkers.interpreter.device_literals import apply_device_guards, join_branches
from jaxcheck_checkers.interpreter.expressions import evaluate
from jaxcheck_checkers.interpreter.model_registry import CONTEXT_MANAGER_GUARDS
from jaxcheck_checkers.interpreter.targets import assign_target
from jaxcheck_checkers.library_specs.host_effects import EXIT_METHODS, EXITS
from jaxcheck_checkers.name_heuristics import is_seed_name

_CATCHES = {
    "BaseException": Guard.CATCHES_ALL,
    "Exception": Guard.CATCHES_ALL,
    "ImportError": Guard.CATCHES_IMPORT,
    "ModuleNotFoundError": Guard.CATCHES_IMPORT,
    "AssertionError": Guard.CATCHES_ASSERTION,
    "RuntimeError": Guard.CATCHES_RUNTIME,
    "TypeError": Guard.CATCHES_TRACER,
    "ConcretizationTypeError": Guard.CATCHES_TRACER,
    "TracerBoolConversionError": Guard.CATCHES_TRACER,
    "TracerArrayConversionError": Guard.CATCHES_TRACER,
    "TracerIntegerConversionError": Guard.CATCHES_TRACER,
}
_EXPECTS_FAILURE = ("raises", "assertRaises")

Snapshot = dict[str, v.Value | None]
Outcome = tuple[Snapshot, int]  # the variables at the end of an arm, and its guards


def run_body(frame: Frame, body: list[ir.Stmt]) -> None:
    """Run the whole of a function, or a part of a module's top level."""
    if frame.function is None or frame.defining:
        _run_block(frame, body)
        return
    if frame.code.is_generator:
        frame.result = v.Container(frame.heap, frame.trace.depth, {}, "iterator")
    if not _run_block(frame, body):
        _join_result(frame, v.NONE)
        frame.ensures = 0 if frame.returns_early else frame.scope.guards & Guard.DEVICE_TESTS
    if frame.result == v.NONE:
        frame.result = v.UNKNOWN  # stubs and hooks return None, and their overrides do not


def _run_block(frame: Frame, body: list[ir.Stmt]) -> str:
    """Return how the block ends, or "" if it can fall through."""
    ending = ""
    for statement in body:
        if (exit_kind := _RUNNERS[type(statement)](frame, statement)) and not ending:
            ending = exit_kind
            frame.scope = frame.scope.create_child(statement, "after", Guard.DEAD)
    return ending


def _run_in_scope(frame: Frame, scope: Scope, body: list[ir.Stmt]) -> str:
    frame.scope = scope
    scope.exit = _run_block(frame, body)
    return scope.exit


def _run_assign(frame: Frame, node: ir.Assign) -> None:
    frame.assignment = node
    is_flag = type(node.value) is ir.Literal and node.targets and type(node.targets[0]) is ir.Name
    value = _evaluate_flag(frame, node.value) if is_flag else evaluate(frame, node.value)
    for target in node.targets:
        assign_target(frame, target, _replace_fallback_seed(frame, target, value))
        if type(target) is ir.Name and target.name == "pytestmark" and value is not v.UNKNOWN:
            frame.scope = frame.scope.create_child(node, "after", Guard.SOME_DEVICE | Guard.COUNT)
    frame.assignment = None


def _replace_fallback_seed(frame: Frame, target: ir.Expr, value: v.Value) -> v.Value:
    """Entropy that stands in for an absent seed option is that option from here on."""
    is_fallback = (
        type(value) is v.Entropy
        and frame.scope.guards & Guard.SEED_TEST
        and is_seed_name(ir.get_last_name(target))
    )
    return v.Derived(seed_provenance.SEED_OPTION) if is_fallback else value


def _evaluate_flag(frame: Frame, node: ir.Expr) -> v.Value:
    """A boolean that is set behind a device test stands for that test."""
    is_boolean = type(node) is ir.Literal and type(node.value) is bool
    if is_boolean and frame.scope.guards & (Guard.DEVICE_TESTS | Guard.NO_CUDA):
        return conditions.HARDWARE_CONDITION
    return evaluate(frame, node)


def _run_evaluate(frame: Frame, node: ir.Evaluate) -> str | None:
    frame.discarded = node.value
    evaluate(frame, node.value)
    last = frame.events[-1] if frame.events else None
    if type(last) is not ExternalCall or last.node is not node.value:
        return None
    if last.name not in EXITS and last.method not in EXIT_METHODS:
        return None
    if frame.scope.guards & Guard.NO_CUDA and "skip" not in last.name:
        frame.events.append(GpuRequirement(frame, node, frame.scope))
    return "raise"


def _run_return(frame: Frame, node: ir.Return) -> str:
    _join_result(
        frame, apply_device_guards(frame, _evaluate_flag(frame, node.value), frame.scope.guards)
    )
    frame.returns_early |= not frame.scope.guards & Guard.DEAD
    return "return"


def _join_result(frame: Frame, value: v.Value) -> None:
    if not frame.scope.guards & Guard.DEAD and not frame.code.is_generator:
        frame.result = value if frame.result is None else ops.join(frame.result, value)


def _run_leave(frame: Frame, node: ir.Leave) -> str:
    if node.kind == "raise" and frame.scope.guards & Guard.NO_CUDA and "Skip" not in node.exception:
        frame.events.append(GpuRequirement(frame, node, frame.scope))
    return node.kind


def _take_snapshot(frame: Frame, names: list[str]) -> Snapshot:
    return {name: frame.variables.get(name) for name in names}


def _restore_snapshot(frame: Frame, snapshot: Snapshot) -> None:
    for name, value in snapshot.items():
        if value is None:
            frame.variables.pop(name, None)
        else:
            frame.variables[name] = value


def _merge_outcomes(frame: Frame, names: list[str], outcomes: list[Outcome]) -> None:
    for name in names:
        options = [(value, guards) for after, guards in outcomes if (value := after[name])]
        if len(options) > 1:
            options = [(_resolve_value(frame, value), guards) for value, guards in options]
        if options:
            frame.variables[name] = join_branches(frame, options)


def _resolve_value(frame: Frame, value: v.Value) -> v.Value:
    return variables.resolve_import(frame, value) if type(value) is v.Imported else value


def _run_if(frame: Frame, node: ir.If) -> str | None:
    outer = rest = frame.scope
    outcomes: list[Outcome] = []
    endings: list[str] = []
    narrowed: dict[str, v.Value] = {}

    def run_arm(scope: Scope, body: list[ir.Stmt], guards: int) -> None:
        before = _take_snapshot(frame, node.binds) if node.binds else {}
        ending = _run_in_scope(frame, scope, body)
        is_changed = bool(body and before)
        if not guards & Guard.DEAD:
            if ending:
                endings.append(ending)
            else:
                after = _take_snapshot(frame, node.binds) if is_changed else before
                outcomes.append((after, frame.scope.guards))
        if is_changed:
            _restore_snapshot(frame, before)

    passed = 0
    for arm in node.arms:
        frame.scope = rest
        decision = conditions.evaluate_test(frame, arm.test)
        narrowed.update(conditions.narrow_types(frame, arm.test))
        then = frame.create_branch_scope(rest, arm, True, decision.if_true, decision.value)
        run_arm(then, arm.body, passed | decision.if_true)
        rest = frame.create_branch_scope(rest, arm, False, decision.if_false, decision.value)
        passed |= decision.if_false
    run_arm(rest, node.otherwise, passed)

    frame.scope = outer
    if not endings or all(ending == "raise" for ending in endings):
        frame.variables.update(narrowed)
    _merge_outcomes(frame, node.binds, outcomes)
    if not outcomes:
        return next((ending for ending in endings if ending != "raise"), "raise")
    if endings or len(outcomes) == 1:
        _carry_guards(frame, node, [guards for _, guards in outcomes])
    return None


def _carry_guards(frame: Frame, node: ir.If, surviving: list[int]) -> None:
    """After an early exit, the rest of the block runs under the tests that it passed."""
    kept = Guard.DEVICE_TESTS | Guard.NO_CUDA
    carried = 0
    if all(guards & Guard.DEVICE_TESTS for guards in surviving):
        carried = surviving[0] & kept
        for guards in surviving[1:]:
            carried = join_guards(carried, guards & kept)
    elif all(guards & Guard.NO_CUDA for guards in surviving):
        carried = Guard.NO_CUDA
    if all(guards & Guard.FLAG for guards in surviving):
        carried |= Guard.UNDECIDED
    carried |= reduce(operator.and_, surviving) & Guard.ACCELERATED_MODE
    if carried & ~frame.scope.guards:
        frame.scope = frame.scope.create_child(node, "after", carried)


def _run_loop(frame: Frame, node: ir.Loop) -> None:
    outer, names = frame.scope, frame.variables
    if node.target:
        expressions.begin_loop(frame, node, node.target, node.source)
    # One pass stands for all, so whatever the body assigns is no longer constant at its start.
    for name in node.binds:
        if name in names:
            names[name] = ops.widen(names[name])
    if node.target is None:
        frame.scope = outer.create_child(node, "loop")
        conditions.evaluate_test(frame, node.source, "while")
    before, order_taint = _take_snapshot(frame, node.binds), frame.scope.order_taint
    if (
        order_taint
        and order_taint is not outer.order_taint
        and (counter := ir.find_stored_counter(node))
    ):
        frame.events.append(UseOrder(frame, counter, frame.scope, order_taint, "index"))
    _run_in_scope(frame, frame.scope, node.body)
    frame.scope = outer
    after = {
        name: value and ops.widen(value)
        for name, value in _take_snapshot(frame, node.binds).items()
    }
    _merge_outcomes(frame, node.binds, [(before, 0), (after, 0)])
    _run_in_scope(frame, outer.create_child(node, "handler"), node.otherwise)
    frame.scope = outer


def _run_with(frame: Frame, node: ir.With) -> str:
    outer, trace, guards = frame.scope, frame.trace, 0
    for manager_node, target in zip(node.managers, node.targets, strict=True):
        manager = evaluate(frame, manager_node)
        name = ir.get_last_name(manager_node)
        if name.startswith(_EXPECTS_FAILURE):
            guards |= Guard.CATCHES_ALL | Guard.EXPECTS_FAILURE
        elif name == "suppress" and type(manager_node) is ir.Call:
            guards |= _get_catch_guards([ir.get_last_name(kind) for kind in manager_node.arguments])
        elif type(manager_node) is ir.Call:
            guards |= CONTEXT_MANAGER_GUARDS.get(name, 0)
            frame.trace = HOST if guards & Guard.UNTRACED else frame.trace
        if type(manager) is v.Instance and (method := classes.find_method(manager, "__enter__")):
            manager = calls.call_value(frame, manager_node, method, Arguments())
        elif type(manager) is v.Container:  # a generator under `@contextmanager`
            manager = ops.join_elements(manager) if manager.order_taint is None else manager
        if target:
            assign_target(frame, target, manager)
    if guards:
        frame.scope = frame.scope.create_child(node, "try", guards)
    ending = _run_block(frame, node.body)
    frame.trace = trace
    if guards:
        frame.scope = outer
    return "" if guards & Guard.CATCHES_ALL else ending


def _get_catch_guards(names: list[str]) -> int:
    guards = 0
    for name in names:
        guards |= _CATCHES.get(name, 0)
    return guards


def _run_try(frame: Frame, node: ir.Try) -> str | None:
    outer, before = frame.scope, _take_snapshot(frame, node.binds)
    survivors = [h for h in node.handlers if not (h.body and _reraises(h.body[-1]))]
    guards = _get_catch_guards([name for handler in survivors for name in handler.catches])
    ending = _run_in_scope(
        frame, outer.create_child(node, "try", guards), node.body + node.otherwise
    )
    tried = _take_snapshot(frame, node.binds)
    outcomes = [] if ending else [(tried, guards)]
    for handler in node.handlers:
        # The body may have stopped anywhere, so only what it left alone is certain.
        _restore_snapshot(frame, {name: old or tried[name] for name, old in before.items()})
        handler_ending = _run_in_scope(frame, outer.create_child(handler, "handler"), handler.body)
        is_import_fallback = not ending and set(handler.catches) & {
            "ImportError",
            "ModuleNotFoundError",
        }
        if not handler_ending:
            after = _take_snapshot(frame, node.binds)
            if is_import_fallback:  # assume the library is there, but not that flags say so
                after = {k: x if type(tried[k]) is v.Constant else None for k, x in after.items()}
            outcomes.append((after, 0))
    _merge_outcomes(frame, node.binds, outcomes)
    final_ending = _run_in_scope(frame, outer.create_child(node, "finally"), node.final)
    frame.scope = outer
    return final_ending or (None if outcomes else ending)


def _reraises(statement: ir.Stmt) -> bool:
    return type(statement) is ir.Leave and statement.kind == "raise"


_RUNNERS: dict[type, Callable[[Frame, Any], str | None]] = {
    ir.Define: definitions.define_function,
    ir.ClassDef: definitions.define_class,
    ir.Assign: _run_assign,
    ir.Evaluate: _run_evaluate,
    ir.Return: _run_return,
    ir.Leave: _run_leave,
    ir.If: _run_if,
    ir.Loop: _run_loop,
    ir.With: _run_with,
    ir.Try: _run_try,
    ir.Import: variables.run_import,
}
