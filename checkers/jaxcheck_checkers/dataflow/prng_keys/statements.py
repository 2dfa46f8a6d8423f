"""Run the statements of a function, with a term for each value."""

from functools import partial

from jaxcheck_checkers.dataflow.prng_keys.control_flow import run_branches
from jaxcheck_checkers.dataflow.prng_keys.expressions import (
    assign_term,
    evaluate_term,
    evaluate_test,
    run_iterations,
)
from jaxcheck_checkers.dataflow.prng_keys.state import State, Summary
from jaxcheck_checkers.dataflow.prng_keys.summaries import (
    check_overwritten_key,
    check_returned_keys,
    check_stored_keys,
    finish_summary,
)
from jaxcheck_checkers.dataflow.prng_keys.terms import (
    Term,
    create_fresh,
)
from jaxcheck_checkers.dataflow.syntax_queries import is_only_example_input
from jaxcheck_checkers.domain.events import ExternalCall, InternalCall
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_certain_key_name, is_copy_name, is_placeholder_name


def summarize_body(state: State, body: list[ir.Stmt]) -> Summary:
    for parameter in state.frame.code.parameters:
        is_key = "PRNGKey" in ir.get_last_name(
            parameter.annotation or parameter
        ) or is_certain_key_name(parameter.name)
        state.values[parameter.name] = Term("parameter", (parameter.name,), is_key, is_outer=True)
    _run_block(state, body)
    return finish_summary(state)


def _run_block(state: State, body: list[ir.Stmt]) -> str:
    """Return how the block ends, or "" if it can fall through."""
    for statement in body:
        if ending := _run_statement(state, statement):
            return ending
    return ""


def _run_statement(state: State, node: ir.Stmt) -> str:
    match node:
        case ir.Assign():
            state.is_deliberate = _is_copy_or_dummy(node, state.events) or _draws_example(
                state, node
            )
            value = evaluate_term(state, node.value)
            state.is_deliberate = False
            for target in node.targets:
                if type(target) is ir.Name and type(node.value) is ir.Call:
                    check_overwritten_key(state, target.name, value)
                elif type(target) is ir.Attribute and type(node.value) is ir.Call:
                    check_stored_keys(state, node.value)
                assign_term(state, target, value)
        case ir.Evaluate():
            state.is_deliberate = _is_warm_up(state, node.value)
            evaluate_term(state, node.value)
            state.is_deliberate = False
        case ir.Return():
            value = state.resolve_writes(evaluate_term(state, node.value))
            check_returned_keys(state, node)
            state.results += [] if state.is_hypothetical else [value]
            return "return"
        case ir.Leave():
            if not state.is_hypothetical:
                state.jumps[node.kind].append((dict(state.values), state.conditions))
            return node.kind
        case ir.If():
            arms = [
                (arm, partial(evaluate_test, state, arm.test), partial(_run_block, state, arm.body))
                for arm in node.arms
            ]
            return run_branches(state, arms, partial(_run_block, state, node.otherwise))
        case ir.Loop():
            run_iterations(state, node, partial(_run_block, state, node.body))
            _run_block(state, node.otherwise)
        case ir.With():
            for manager, target_or_none in zip(node.managers, node.targets, strict=True):
                evaluate_term(state, manager)
                if target_or_none:
                    assign_term(state, target_or_none, create_fresh())
            if ir.get_last_name(node.managers[0]).startswith(("raises", "assertRaises")):
                return ""
            return _run_block(state, node.body)
        case ir.Try():
            # A handler takes over from the body, so they count as the arms of an `if`.
            handlers = [
                (h, lambda: (create_fresh(), True), partial(_run_block, state, h.body))
                for h in node.handlers
            ]
            ending = run_branches(
                state, handlers, partial(_run_block, state, node.body + node.otherwise)
            )
            return _run_block(state, node.final) or ending
    return ""


def _is_warm_up(state: State, node: ir.Expr) -> bool:
    """A jitted function whose result is dropped is called only to compile or to time it."""
    if type(node) is ir.Call and ir.get_last_name(node) == "block_until_ready":
        return True
    return not state.iterations and any(
        type(event) is InternalCall and event.via.endswith(("jit", "pmap"))
        for event in state.events.get(node, ())
    )


def _draws_example(state: State, node: ir.Assign) -> bool:
    return (
        len(node.targets) == 1
        and type(target := node.targets[0]) is ir.Name
        and any(
            type(event) is ExternalCall and event.name.startswith("jax.random.")
            for event in state.events.get(node.value, ())
        )
        and is_only_example_input(state.frame, target)
    )


def _is_copy_or_dummy(node: ir.Assign, events: dict[ir.Node, list[Event]]) -> bool:
    """Recognise `target_net = Net(key)` and `_state = env.reset(key)`.

    A regression `target` that is drawn with a consumed key is no copy of a network.
    """
    names = [
        ir.get_last_name(item)
        for target in node.targets
        for item in (target.items if type(target) is ir.Display else [target])
    ]
    is_scratch = all(type(t) is not ir.Attribute for t in node.targets) and all(
        name.startswith("_") for name in names
    )
    return (
        (is_scratch or any(map(is_copy_name, names)) or all(map(is_placeholder_name, names)))
        and type(node.value) is not ir.Operation
        and not any(
            type(event) is ExternalCall and event.name.startswith("jax.random.")
            for part in ir.walk(node.value)
            for event in events.get(part, ())
        )
    )
