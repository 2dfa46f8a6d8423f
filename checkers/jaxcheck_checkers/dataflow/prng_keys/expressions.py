"""Give each expression a term, and bind terms to targets."""

from functools import partial

from jaxcheck_checkers.dataflow.prng_keys import internal_calls
from jaxcheck_checkers.dataflow.prng_keys.control_flow import Block, run_branches, run_loop
from jaxcheck_checkers.dataflow.prng_keys.external_calls import SymbolicCall
from jaxcheck_checkers.dataflow.prng_keys.state import State
from jaxcheck_checkers.dataflow.prng_keys.terms import Term, create_fresh
from jaxcheck_checkers.dataflow.syntax_queries import is_init_call
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_copy_name, is_key_name


def evaluate_test(state: State, node: ir.Expr) -> tuple[Term, bool]:
    """Return a test's term, and the outcome of it that the expression stands for."""
    if type(node) is ir.Logic and node.operator == "Not":
        term, holds = evaluate_test(state, node.operands[0])
        return term, not holds
    if type(node) is ir.Compare:
        operator = node.operator.replace("Not", "")
        term = state.terms.make(
            "operation", operator, evaluate_term(state, node.left), evaluate_term(state, node.right)
        )
        return term, operator == node.operator
    if type(node) is ir.Logic:
        for operand in node.operands:
            evaluate_test(state, operand)
        return create_fresh(), True
    term = evaluate_term(state, node)
    if type(node) is ir.Name and not state.is_hypothetical:
        state.truth_tests.append((term, node))
    return term, True


def assign_term(state: State, target: ir.Expr, value: Term) -> None:
    if type(target) is ir.Display:
        is_plain = not any(type(item) is ir.Starred for item in target.items)
        for index, item in enumerate(target.items):
            assign_term(
                state, item, state.read_item(value, index) if is_plain else create_fresh(value)
            )
    elif type(target) is ir.Starred:
        assign_term(state, target.value, value)
    elif type(target) is ir.Name and (
        target.name in state.values or target.name in state.frame.code.local_names
    ):
        state.values[target.name] = value
    elif place := _get_access_path(state, target):
        state.write(place, value)


def _get_access_path(state: State, node: ir.Expr) -> Term | None:
    """Return the term of an outer variable, attribute or item, before any assignment to it."""
    if type(node) is ir.Name:
        defining_frame = state.frame.find_defining_frame(node.name)
        return state.terms.make("free", defining_frame.code, node.name) if defining_frame else None
    if type(node) is ir.Attribute:
        return state.terms.make("part", evaluate_term(state, node.base), node.name)
    if type(node) is ir.Subscript:
        base, index = evaluate_term(state, node.base), evaluate_term(state, node.index)
        return state.terms.make("part", base, index if index.is_steady else create_fresh())
    return None


def _evaluate_name(state: State, node: ir.Name) -> Term:
    defining_frame = state.frame.find_defining_frame(node.name) or state.frame
    if node.name in defining_frame.code.rebound and not is_key_name(node.name):
        return create_fresh()  # such as a counter that another function advances
    if node.name in state.values or defining_frame is state.frame:
        return state.values.get(node.name) or create_fresh()
    value = defining_frame.variables.get(node.name)
    if type(value) is v.Imported:
        interpreter = state.frame.interpreter
        is_module = value.key in interpreter.index.paths
        code = interpreter.get_module(value.key).source.code if is_module else defining_frame.code
        return state.read(state.terms.make("free", code, value.name))
    if type(value) is v.Constant and defining_frame.function is None and node.name.isupper():
        return state.terms.constant(value.value)
    return state.read(state.terms.make("free", defining_frame.code, node.name))


def evaluate_term(state: State, node: ir.Expr) -> Term:
    match node:
        case ir.Name():
            return _evaluate_name(state, node)
        case ir.Literal():
            return state.terms.constant(node.value)
        case ir.Attribute() | ir.Subscript():
            return state.read(_get_access_path(state, node) or create_fresh())
        case ir.Call():
            return _evaluate_call(state, node)
        case ir.Display():
            items = [evaluate_term(state, item) for item in node.items]
            is_plain = node.kind == "tuple" and ir.Starred not in map(type, node.items)
            return state.terms.sequence(items) if is_plain else create_fresh()
        case ir.DictDisplay():
            return _create_dictionary(
                state, node, [evaluate_term(state, value) for value in node.values]
            )
        case ir.Operation() if node.operator != "Opaque":
            return state.terms.make(
                "operation", node.operator, *map(partial(evaluate_term, state), node.operands)
            )
        case ir.Compare():
            term, holds = evaluate_test(state, node)
            return term if holds else state.terms.make("operation", "Not", term)
        case ir.Logic():
            *tested, last = node.operands
            for operand in tested:
                evaluate_test(state, operand)
            (evaluate_term if tested else evaluate_test)(state, last)
        case ir.Choice():
            return _evaluate_choice(state, node)
        case ir.Comprehension():
            _run_comprehension(state, node, 0)
        case ir.Walrus():
            assign_term(state, node.target, value := evaluate_term(state, node.value))
            return value
        case ir.Function():
            pass
        case _:
            for child in ir.list_children(node):
                evaluate_term(state, child)  # type: ignore[arg-type]
    return create_fresh()


def _create_dictionary(state: State, node: ir.DictDisplay, values: list[Term]) -> Term:
    keys = [evaluate_term(state, key) for key in node.keys if type(key) is ir.Literal]
    is_plain = len(keys) == len(values)
    return state.terms.record(dict(zip(keys, values, strict=True))) if is_plain else create_fresh()


def _evaluate_choice(state: State, node: ir.Choice) -> Term:
    def run_arm(arm: ir.Expr) -> str:
        state.values["<choice>"] = evaluate_term(state, arm)
        return ""

    test = partial(evaluate_test, state, node.test)
    run_branches(
        state, [(node, test, partial(run_arm, node.then))], partial(run_arm, node.otherwise)
    )
    return state.values.pop("<choice>", None) or create_fresh()


def run_iterations(state: State, node: ir.Loop | ir.Clause, run: Block) -> None:
    items = evaluate_term(state, node.source)

    def run_iteration() -> str:
        if node.target:
            assign_term(state, node.target, Term("fresh", (), items.is_key))
        return run()

    run_loop(state, node, run_iteration)


def _run_comprehension(state: State, node: ir.Comprehension, index: int) -> str:
    if index == len(node.clauses):
        evaluate_term(state, node.element)
        return ""
    clause, hidden = node.clauses[index], {x: state.values.get(x) for x in node.binds}
    for name in node.binds:
        state.values.setdefault(name, _evaluate_name(state, ir.Name(0, 0, name)))
    run_iterations(state, clause, lambda: _run_comprehension(state, node, index + 1))
    for name, old in hidden.items():
        state.values.pop(name, None)
        state.values |= {name: old} if old else {}
    return ""


def _evaluate_call(state: State, node: ir.Call) -> Term:
    terms: dict[ir.Node, Term] = {}
    if type(node.function) is ir.Attribute:
        base = node.function.base
        is_super = type(base) is ir.Call and ir.get_last_name(base) == "super"
        receiver = terms[base] = (
            state.values.get("self") or create_fresh() if is_super else evaluate_term(state, base)
        )
        function = state.read(state.terms.make("part", receiver, node.function.name))
    else:
        function, receiver = evaluate_term(state, node.function), create_fresh()
    was_deliberate = state.is_deliberate
    for name, argument in [
        *(("", x) for x in node.arguments + node.spread),
        *node.keywords.items(),
    ]:
        is_example = is_init_call(node) and argument in node.arguments[1:]
        state.is_deliberate = was_deliberate or is_example or is_copy_name(name)
        if type(argument) is ir.DictDisplay:
            terms.update((value, evaluate_term(state, value)) for value in argument.values)
            terms[argument] = _create_dictionary(
                state, argument, [terms[x] for x in argument.values]
            )
        else:
            terms[argument] = evaluate_term(state, argument)
    state.is_deliberate = was_deliberate
    events = state.events.get(node)
    return (
        internal_calls.apply_call(state, SymbolicCall(node, terms, function, receiver), events)
        if events
        else create_fresh()
    )
