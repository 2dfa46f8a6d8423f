"""What crosses a function's boundary: its summary, and the violations that show only there."""

from collections.abc import Iterator

from jaxcheck_checkers.dataflow.prng_keys.expressions import evaluate_term
from jaxcheck_checkers.dataflow.prng_keys.state import State, Summary
from jaxcheck_checkers.dataflow.prng_keys.terms import (
    Term,
    create_fresh,
    get_alternatives,
    get_fields,
    is_literal,
)
from jaxcheck_checkers.dataflow.prng_keys.uses import DRAW, ESCAPE, FOLD, ConstantKey, KeyUse
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.randomness import NUMPY_METHODS
from jaxcheck_checkers.name_heuristics import is_key_name, is_state_constructor, may_hold_key

_DRAWING = NUMPY_METHODS | {"split", "bernoulli", "categorical"}
_MAX_SUMMARY_USES = 24


def finish_summary(state: State) -> Summary:
    _consume_stored_keys(state)
    _check_truth_tests(state)
    summary = state.summary
    if state.results and not state.frame.code.is_generator:
        summary.result = _find_common_term(state, state.results)
    returned = set(_iter_leaves(summary.result)) if summary.result else set()
    distinct = {
        (term, use.kind, use.location, use.data): (term, use)
        for term, use in summary.uses
        if (term.is_outer or term in returned) and not _is_fallback(state, term, use)
    }
    summary.uses = list(distinct.values())[:_MAX_SUMMARY_USES]
    # Each call of a factory makes closures over new variables.
    for name in state.frame.code.captured if state.frame.function else ():
        if may_hold_key(name) or state.values.get(name, create_fresh()).is_key:
            summary.renewed.add(state.terms.make("free", state.frame.code, name))
    return summary


def _check_truth_tests(state: State) -> None:
    """A value that `jax.random` consumes is a key, which has no truth value."""
    for term, node in state.truth_tests:
        for used, use in state.summary.uses:
            if used is term and use.kind != ESCAPE and use.consumer.startswith("jax.random."):
                state.summary.violations.tested.append((state.frame.locate(node), node.name, use))
                break


def _is_fallback(state: State, term: Term, use: KeyUse) -> bool:
    """`key if key is not None else state.key` spends `self.key` only for some callers."""
    return (
        not state.frame.dead_arms
        and term.kind != "parameter"
        and any(
            holds and test.parts[:1] == ("Is",) and test.parts[1].kind == "parameter"
            for test, holds in use.conditions
        )
    )


def _find_common_term(state: State, terms: list[Term]) -> Term:
    """Return what all of a function's `return` statements agree on."""
    first = terms[0]
    if all(term is first for term in terms):
        return first
    records = [get_fields(term) for term in terms]
    names = [name for name in records[0] if all(name in record for record in records)]
    fields = {
        name: _find_common_term(state, [record[name] for record in records]) for name in names
    }
    return state.terms.record(fields) if fields else create_fresh()


def _consume_stored_keys(state: State) -> None:
    """A constructor that keeps a key for its methods to draw from has taken that key."""
    function, code = state.frame.function, state.frame.code
    if code.name != "__init__" or not (function and function.owner and code.positional):
        return
    for place, key in list(state.values.items()):
        name = place.parts[1] if isinstance(place, Term) and place.kind == "part" else None
        is_kept = isinstance(name, str) and is_key_name(name)
        if is_kept and (call := _find_drawing_call(function.owner.node, str(name))):
            site, callee = state.frame.locate(call), ir.unparse(call.function)
            use = KeyUse(DRAW, site, f"self.{name}", callee, callee)
            state.summary.uses += [(term, use) for term, _ in get_alternatives(key)]


def check_returned_keys(state: State, node: ir.Return) -> None:
    """A key that is handed back is there to be used, so it must not be consumed."""
    if state.is_hypothetical:
        return
    for part in _iter_returned_names(node.value):
        key = evaluate_term(state, part)
        again = KeyUse(DRAW, state.frame.locate(part), "", "", "", conditions=state.conditions)
        clash = state.key_uses.find_conflict(key, again)
        if clash is None or (use := clash[0]).kind == FOLD:
            continue
        if is_key_name(part.name) or (use.consumer.startswith("jax.random.") and not use.inner):
            state.summary.violations.returned.append((again.location, part.name, use))


def check_stored_keys(state: State, node: ir.Call) -> None:
    """A key that is stored in an object's state is there to be used, so it must not be consumed."""
    for part in () if state.is_hypothetical else _iter_returned_names(node):
        again = KeyUse(
            DRAW, state.frame.locate(part), part.name, "", "", conditions=state.conditions
        )
        conflict = state.key_uses.find_conflict(evaluate_term(state, part), again)
        if (
            conflict
            and (use := conflict[0]).kind != FOLD
            and use.consumer.startswith("jax.random.")
            and not use.inner
        ):
            state.summary.violations.stored.append((again.location, part.name, use))


def check_overwritten_key(state: State, name: str, value: Term) -> None:
    old = state.values.get(name)
    if (
        old
        and (old.kind == "parameter" or (old.is_key and name in state.frame.code.parameter_names))
        and is_key_name(name)
        and (not state.conditions)
        and value.origin
        and value.is_key
        and is_literal(value.origin.seed)
    ):
        when = f"in place of the parameter `{name}`"
        state.summary.violations.constants.append(ConstantKey(value.origin, when, False))


def _iter_leaves(term: Term) -> Iterator[Term]:
    yield term
    for field in get_fields(term).values():
        yield from _iter_leaves(field)


def _iter_returned_names(node: ir.Expr) -> Iterator[ir.Name]:
    """Yield the variables in a returned tuple, dict or record."""
    if type(node) is ir.Name:
        yield node
    elif type(node) is ir.Display or type(node) is ir.DictDisplay:
        for item in node.items if type(node) is ir.Display else ir.list_children(node):
            yield from _iter_returned_names(item)  # type: ignore[arg-type]
    elif type(node) is ir.Call and is_state_constructor(ir.get_last_name(node)):
        for argument in (*node.arguments, *node.keywords.values()):
            yield from _iter_returned_names(argument)


def _find_drawing_call(kind: ir.ClassDef, attribute: str) -> ir.Call | None:
    for node in ir.walk(kind):
        if (
            type(node) is ir.Call
            and ir.get_last_name(node) in _DRAWING
            and node.arguments
            and ir.unparse(node.arguments[0]) == f"self.{attribute}"
        ):
            return node
    return None
