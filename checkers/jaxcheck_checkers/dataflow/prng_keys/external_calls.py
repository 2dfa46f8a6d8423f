"""What a call that leaves the project does to keys."""

from msgspec import Struct
from msgspec.structs import replace

from jaxcheck_checkers.dataflow.prng_keys import consumers
from jaxcheck_checkers.dataflow.prng_keys.state import State
from jaxcheck_checkers.dataflow.prng_keys.terms import (
    Origin,
    Selector,
    Term,
    create_fresh,
    get_fields,
)
from jaxcheck_checkers.dataflow.prng_keys.uses import DRAW, ESCAPE, FOLD, SPLIT, KeyUse
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.randomness import KEY_MAKER
from jaxcheck_checkers.library_specs.transforms import WRAPPERS
from jaxcheck_checkers.name_heuristics import is_certain_key_name, is_key_name, may_hold_counter

_COPYING_METHODS = ("replace", "_replace", "apply_gradients")


class SymbolicCall(Struct):
    """A call, with the term of each expression in it."""

    node: ir.Call
    terms: dict[ir.Node, Term]
    function: Term
    receiver: Term

    def arguments(self) -> list[Term]:
        return [self.terms[x] for x in (*self.node.arguments, *self.node.keywords.values())]

    def keywords(self) -> dict[Selector, Term]:
        return {name: self.terms[value] for name, value in self.node.keywords.items()}


def create_use(state: State, node: ir.Call, kind: str, key: ir.Node, consumer: str = "") -> KeyUse:
    callee = ir.unparse(node.function)
    is_key = kind != ESCAPE or is_certain_key_name(ir.get_last_name(key))
    return KeyUse(
        kind,
        state.frame.locate(node),
        ir.unparse(key),
        callee,
        consumer or callee,
        is_key=is_key,
        has_no_counter=kind == ESCAPE and _lacks_counter(node, key),
    )


def advance_streams(state: State, written: SymbolicCall) -> None:
    """An `nnx.Rngs` is drawn from by whatever it is passed to."""
    for term in (written.receiver, *written.arguments()):
        if term.is_stateful:
            state.consume([(term, create_use(state, written.node, DRAW, written.node.function))])


def apply_external(state: State, written: SymbolicCall, call: ExternalCall) -> Term:
    if built := _get_created_term(state, written, call):
        return built
    if call.arguments.shift != 0:
        return create_fresh()
    result, node = _get_record_term(state, written, call) or create_fresh(), written.node
    consumer = ".init" if call.method == "init" else "" if call.method else call.name
    for kind, key_node, data_node in consumers.iter_consumed_keys(call, node):
        key, data = written.terms[key_node], written.terms.get(data_node or node)
        if type(data_node) is ir.Literal:  # perhaps a default, which is not written
            data = state.terms.constant(data_node.value)
        state.consume(
            [(key, replace(create_use(state, node, kind, key_node, consumer), data=data))]
        )
        if kind in (SPLIT, FOLD):
            result = Term("fresh", (), is_key=True)
        if kind == FOLD and data and data.kind == "constant":
            result.origin = key.origin
    advance_streams(state, written)
    _renew_parts(state, written.receiver, call)
    return result


def _get_created_term(state: State, written: SymbolicCall, call: ExternalCall) -> Term | None:
    """Return the term of a new key, or of a function that is being wrapped."""
    node, arguments = written.node, written.arguments()
    if call.name in (KEY_MAKER, consumers.RNGS):
        spelling = f"{ir.unparse(node.function)}({', '.join(map(ir.unparse, node.arguments))})"
        seed = state.terms.make("operation", "seed", *arguments)
        is_derived = any(term.is_key for term in arguments)
        origin = None if is_derived else Origin(state.frame.locate(node), spelling, seed)
        return Term("fresh", (), call.name == KEY_MAKER, call.name != KEY_MAKER, origin)
    if call.name == "functools.partial" and arguments:
        return Term("partial", (arguments[1 : len(node.arguments)], written.keywords()))
    return arguments[0] if call.name in WRAPPERS and arguments else None


def _get_record_term(state: State, written: SymbolicCall, call: ExternalCall) -> Term | None:
    """Follow keys into `state.replace(key=...)`, `dict(...)` and named tuples."""
    node, fields = written.node, written.keywords()
    if node.spread or node.has_starred:
        return None
    if call.method in _COPYING_METHODS:
        return state.terms.record(fields, written.receiver)
    if call.name == "dict" and not node.arguments:
        return state.terms.record({state.terms.constant(k): term for k, term in fields.items()})
    if call.method == "create" or ir.get_last_name(node.function).lstrip("_")[:1].isupper():
        for index, argument in enumerate(node.arguments):
            fields[state.terms.constant(index)] = written.terms[argument]
        return state.terms.record(fields)
    return None


def _renew_parts(state: State, receiver: Term, call: ExternalCall) -> None:
    """A method that is out of sight may renew its object's keys."""
    if is_key_name(call.method) or call.method.startswith(("next", "advance", "split", "update")):
        used = [
            term
            for term in state.key_uses.uses
            if term.kind == "part" and term.parts[0] is receiver
        ]
        for place in used + [
            state.terms.make("part", receiver, name) for name in get_fields(receiver)
        ]:
            state.write(place, create_fresh())


def _lacks_counter(node: ir.Call, key: ir.Node) -> bool:
    """Whether a call takes the key first, and nothing that may count the steps."""
    others = [*node.arguments[1:], *node.keywords.values()]
    is_plain = node.arguments[:1] == [key] and all(
        type(other) in (ir.Name, ir.Attribute) for other in others
    )
    return is_plain and not any(may_hold_counter(ir.get_last_name(other)) for other in others)
