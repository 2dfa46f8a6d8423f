"""Branches and loops over symbolic values. Two iterations of a loop stand for all."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from jaxcheck_checkers.dataflow.call_graph import is_step_loop
from jaxcheck_checkers.dataflow.prng_keys.state import Outcome, State, Values
from jaxcheck_checkers.dataflow.prng_keys.terms import Conditions, Term, create_fresh, merge_terms
from jaxcheck_checkers.dataflow.prng_keys.uses import Iteration
from jaxcheck_checkers.frontend import ir

Block = Callable[[], str]  # runs a block, and returns how it ends
Test = Callable[[], tuple[Term, bool]]  # returns a term, and its outcome that takes the branch


def run_branches(
    state: State, arms: Sequence[tuple[ir.Node, Test, Block]], otherwise: Block
) -> str:
    outer, dead = state.conditions, state.frame.dead_arms or set()
    outcomes: list[Outcome] = []
    endings: list[str] = []
    rest, rest_is_dead = outer, False

    def run_arm(run: Block, conditions: Conditions, is_dead: bool) -> None:
        before, uses, was_hypothetical = (
            state.values,
            state.key_uses.uses.copy(),
            state.is_hypothetical,
        )
        state.values, state.conditions = dict(before), conditions
        state.is_hypothetical |= is_dead
        ending = run()
        if is_dead or ending in ("return", "raise", "break"):
            state.key_uses.uses = uses
        if not is_dead:
            endings.append(ending)
            outcomes.extend([] if ending else [(state.values, state.conditions)])
        state.values, state.is_hypothetical = before, was_hypothetical

    for node, evaluate_test, run in arms:
        state.conditions = rest
        test, holds = evaluate_test()
        if_true, if_false = (_list_implications(test, outcome) for outcome in (holds, not holds))
        run_arm(run, rest | if_true, rest_is_dead or (node, True) in dead)
        rest, rest_is_dead = rest | if_false, rest_is_dead or (node, False) in dead
    run_arm(otherwise, rest, rest_is_dead)
    state.conditions = outer
    if not outcomes:
        return min(endings, default="")
    _merge_outcomes(state, outcomes)
    if any(endings):
        state.conditions = frozenset.intersection(*(conditions for _, conditions in outcomes))
    return ""


def _list_implications(test: Term, holds: bool) -> Conditions:
    """`result is None` also tells which of the earlier branches assigned `result`."""
    implications = frozenset({(test, holds)})
    if (
        test.parts[:1] == ("Is",)
        and test.parts[1].kind == "either"
        and test.parts[2].parts == (None,)
    ):
        matches = [
            conditions
            for term, conditions in test.parts[1].parts
            if (term.parts == (None,)) == holds
        ]
        if matches:
            implications |= frozenset.intersection(*matches)
    return implications


def _merge_outcomes(state: State, outcomes: list[Outcome]) -> None:
    if len(outcomes) == 1:
        state.values = outcomes[0][0]
        return
    merged: Values = {}
    for access_path in {access_path: None for values, _ in outcomes for access_path in values}:
        initial = access_path if isinstance(access_path, Term) else None
        merged[access_path] = merge_terms(
            [
                (term, conditions)
                for values, conditions in outcomes
                if (term := values.get(access_path, initial))
            ]
        )
    state.values = merged


def run_loop(state: State, node: ir.Loop | ir.Clause, run: Block) -> None:
    outer, outer_conditions, outer_jumps = state.iterations, state.conditions, state.jumps
    kind = "steps" if type(node) is ir.Loop else "comprehension"
    kind = kind if is_step_loop(node) else "sweep"
    used_before, breaks = len(state.key_uses.uses), []
    # An enclosing loop's first iteration has already compared two iterations of this one.
    for number in range(1 if any(iteration.number for iteration in outer) else 2):
        state.iterations, state.jumps = (*outer, Iteration(node, number, kind)), defaultdict(list)
        before, uses = dict(state.values), state.key_uses.uses.copy()
        ending = run()
        outcomes = state.jumps["continue"] + ([] if ending else [(state.values, state.conditions)])
        breaks += state.jumps["break"]
        state.conditions = outer_conditions
        if ending not in ("", "continue"):
            state.key_uses.uses = uses
        if not outcomes:  # it never comes round again
            state.values = before
            break
        _merge_outcomes(state, outcomes)
    state.summary.has_loop |= len(state.key_uses.uses) > used_before and kind == "steps"
    if breaks:  # where it stopped is not known, so nor is what the variables hold
        for access_path, term in state.values.items():
            if any(values.get(access_path) is not term for values, _ in breaks):
                state.values[access_path] = create_fresh(term)
    state.iterations, state.jumps = outer, outer_jumps
