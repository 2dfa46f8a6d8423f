"""What a call does to keys, through the summary of its callee."""

from msgspec.structs import replace

from jaxcheck_checkers.dataflow.prng_keys.external_calls import (
    SymbolicCall,
    advance_streams,
    apply_external,
    create_use,
)
from jaxcheck_checkers.dataflow.prng_keys.state import State, Substitution, Summary
from jaxcheck_checkers.dataflow.prng_keys.terms import Selector, Term, create_fresh
from jaxcheck_checkers.dataflow.prng_keys.uses import (
    ESCAPE,
    KEY_CREATION,
    REORDERING,
    Iteration,
    KeyUse,
)
from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain.events import CALLBACK, Construct, ExternalCall, InternalCall
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.finding import Related
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_evaluating_function, is_key_name, is_setup_function

# The position of the carry among the body's parameters, if it has one.
_LOOPS = {
    **dict.fromkeys(["jax.lax.scan", "haiku.scan", "equinox.internal.scan"], 0),
    **dict.fromkeys(
        ["jax.lax.while_loop", "flax.nnx.while_loop", "equinox.internal.while_loop"], 0
    ),
    **dict.fromkeys(["jax.lax.fori_loop", "flax.nnx.fori_loop"], 1),
    "jax.lax.map": None,
}
_MAX_HOP_COUNT = 4


def apply_call(state: State, written: SymbolicCall, events: list[Event]) -> Term:
    state.own_locations.add(state.frame.locate(written.node))
    calls = [event for event in events if type(event) is ExternalCall]
    enters = [
        e for e in events if type(e) is InternalCall and e.via != CALLBACK and "shape" not in e.via
    ]
    outermost = calls[0] if calls and calls[0] is events[0] else None
    name = outermost.name if outermost else ""
    built = next((event for event in events if type(event) is Construct), None)
    if built and built is events[0]:
        written.receiver = _create_record(state, written, built) or create_fresh()
        _apply_summaries(state, written, enters)
        return written.receiver
    if name in _LOOPS or name in ("jax.tree.map", "map"):
        return _apply_loop(state, written, enters, name)
    if outermost and outermost.method in ("init", "apply"):  # linen's, which may be given keys
        if outermost.method == "apply" and "rngs" not in written.node.keywords:
            _apply_summaries(state, written, enters)
    elif enters:
        return _apply_summaries(state, written, enters)
    return (
        apply_external(state, written, calls[0])
        if calls and "shape" not in name
        else create_fresh()
    )


def _create_record(state: State, written: SymbolicCall, built: Construct) -> Term | None:
    kind, node = built.instance.kind, written.node
    if not classes.is_record(kind) or classes.find_member(kind, "__init__"):
        return None
    if node.has_starred:
        return None
    names = list(classes.get_record_fields(kind))
    given = dict(zip(names, node.arguments, strict=False)) | node.keywords
    fields: dict[Selector, Term] = {name: written.terms[value] for name, value in given.items()}
    for index, name in enumerate(names):
        if name in fields:
            fields[state.terms.constant(index)] = fields[name]
    return state.terms.record(fields)


def _bind_terms(
    written: SymbolicCall, call_edge: InternalCall
) -> tuple[dict[str, Term], dict[str, ir.Expr]]:
    """Return the callee's parameters as terms, and as the expressions that were written."""
    node, code = written.node, call_edge.callee.code
    names = [parameter.name for parameter in code.positional]
    sources: dict[str, ir.Expr] = {}
    terms: dict[str, Term] = {}
    if call_edge.shift is not None:
        for index, argument in enumerate(node.arguments, call_edge.shift):
            if type(argument) is ir.Starred:
                break
            if 0 <= index < len(names):
                sources[names[index]] = argument
        sources |= node.keywords
        if written.function.kind == "partial":
            preset, keywords = written.function.parts
            start = max(0, call_edge.shift - len(preset))
            terms = dict(zip(names[start:], preset, strict=False)) | keywords
    function = call_edge.callee.function
    if function and function.owner and function.binding != "staticmethod" and names:
        called = ir.get_last_name(node.function)
        if call_edge.shift or called == "apply":
            sources.pop(names[0], None)
            is_object_called = code.name in ("__call__", "forward") and called not in (
                code.name,
                "apply",
            )
            terms[names[0]] = written.function if is_object_called else written.receiver
    return terms | {name: written.terms[source] for name, source in sources.items()}, sources


def _apply_summaries(state: State, written: SymbolicCall, enters: list[InternalCall]) -> Term:
    """Apply the callees of one call. Only one of them runs, as with `lax.cond`."""
    uses: list[tuple[Term, KeyUse]] = []
    pending: list[tuple[Summary, Substitution]] = []
    for call_edge in enters:
        if summary := state.get_summary(call_edge.callee):
            parameters, sources = _bind_terms(written, call_edge)
            substitution = Substitution(state, _add_defaults(state, call_edge, parameters))
            uses += _substitute_uses(state, written, call_edge, summary, substitution, sources)
            pending.append((summary, substitution))
    advance_streams(state, written)
    uses += _list_escaped_keywords(state, written, enters)
    results = [s.result and substitution.value(s.result) for s, substitution in pending]
    state.consume(uses)
    for summary, substitution in pending:
        _renew_paths(state, summary, substitution)
    return (results[0] if len(enters) == 1 and results else None) or create_fresh()


def _list_escaped_keywords(
    state: State, written: SymbolicCall, enters: list[InternalCall]
) -> list[tuple[Term, KeyUse]]:
    """A key that goes into `**kwargs` is lost from sight, as if handed to another library."""
    codes = [call_edge.callee.code for call_edge in enters]
    named = {name for code in codes for name in code.parameter_names}
    return [
        (written.terms[key], create_use(state, written.node, ESCAPE, key))
        for name, key in written.node.keywords.items()
        if name not in named and is_key_name(name) and any(c.double_star for c in codes)
    ]


def _add_defaults(state: State, call_edge: InternalCall, given: dict[str, Term]) -> dict[str, Term]:
    node, code = call_edge.node, call_edge.callee.code
    if (
        call_edge.shift not in (0, 1)
        or type(node) is not ir.Call
        or node.spread
        or node.has_starred
    ):
        return given
    defaults = {
        parameter.name: state.terms.constant(parameter.default.value)
        for parameter in code.parameters
        if type(parameter.default) is ir.Literal
    }
    return defaults | given


def _renew_paths(state: State, summary: Summary, substitution: Substitution) -> None:
    state.summary.has_loop |= summary.has_loop
    for place in [substitution.place(term) for term in summary.renewed]:
        if isinstance(place, str):
            state.values[place] = create_fresh()
        else:
            state.write(place, create_fresh())


def _substitute_uses(
    state: State,
    written: SymbolicCall,
    call_edge: InternalCall,
    summary: Summary,
    substitution: Substitution,
    sources: dict[str, ir.Expr],
) -> list[tuple[Term, KeyUse]]:
    """Return the callee's uses as the caller's. A key that is handed over is reported there."""
    uses = []
    site, callee = state.frame.locate(written.node), ir.unparse(written.node.function)
    draws = summary.consumers - {"jax.random.split", "jax.random.fold_in"}
    only_reorders = bool(draws) and draws.issubset(REORDERING)
    state.summary.consumers |= summary.consumers
    for term, use in summary.uses:
        if use.kind == KEY_CREATION and use.origin:
            # A function with a loop of its own is a whole run, not a step.
            if (
                summary.has_loop
                or is_setup_function(call_edge.callee.code.name)
                or use.consumer == ".init"
            ):
                continue
            use = replace(use, origin=replace(use.origin))
        elif term.kind == "parameter" and (source := sources.get(term.parts[0])):
            hop = Related(use.location, f"which passes it to `{use.callee}`")
            inner = (hop, *use.inner)[:_MAX_HOP_COUNT]
            use = replace(
                use,
                location=site,
                key=ir.unparse(source),
                callee=callee,
                inner=inner,
                only_reorders=only_reorders,
                is_evaluation=use.is_evaluation or is_evaluating_function(callee),
            )
        if use.data:
            use = replace(use, data=substitution.value(use.data))
        key = substitution.value(term)
        if use.kind != KEY_CREATION or key.is_steady:
            uses.append((key, use))
    return uses


def _apply_loop(state: State, written: SymbolicCall, enters: list[InternalCall], name: str) -> Term:
    """Apply a loop's body twice, the second time to the carry that the first returned."""
    summary = state.get_summary(enters[-1].callee) if enters else None
    if summary is None:
        return create_fresh()
    call_edge, index, outer = enters[-1], _LOOPS.get(name), state.iterations
    names = [parameter.name for parameter in call_edge.callee.code.positional]
    # Skip `self`, and what a `partial` has bound: the shift counts both.
    names = (
        names[max(0, (call_edge.shift or 0) + (1 if name.endswith("scan") else 2)) :]
        if call_edge.shift is not None
        else names
    )
    carried = names[index] if index is not None and index < len(names) else ""
    carry = _bind_terms(written, call_edge)[0].get(carried) or create_fresh()
    receiver = state.values.get("self") or create_fresh()
    state.summary.has_loop |= name in _LOOPS
    for number in range(2):
        state.iterations = (
            *outer,
            Iteration(written.node, number, "traced" if name in _LOOPS else "leaves"),
        )
        substitution = Substitution(state, {"self": receiver, carried: carry})
        uses = _substitute_uses(
            state, written, call_edge, replace(summary, has_loop=False), substitution, {}
        )
        carry = substitution.value(summary.result) if summary.result else create_fresh()
        carry = state.read_item(carry, 0) if name.endswith("scan") else carry
        state.consume(uses)
        _renew_paths(state, summary, substitution)
    state.iterations = outer
    return create_fresh()
