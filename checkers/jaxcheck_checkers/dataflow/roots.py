"""Decide which synthetic calls stand. One too many would bypass the guards of the real callers."""

from collections import defaultdict
from collections.abc import Iterator

from jaxcheck_checkers.dataflow.call_graph import list_reachable_frames
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import Scope
from jaxcheck_checkers.domain.events import InternalCall, Load
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.entry_points import EntryPoint
from jaxcheck_checkers.interpreter.synthetic_calls import SyntheticCall

# How a module's function is used by others: called, called through a transform, or called only
# from code that cannot run.
CALLED, TRANSFORMED, GUARDED = 1, 2, 4
MODULE = ""  # stands for the top level, which `GUARDED` marks as imported behind a device test

Usage = dict[str, int]  # by qualified name


def list_external_usage(entry_point: EntryPoint) -> dict[str, Usage]:
    """Return how an entry point uses each other module."""
    usage: dict[str, Usage] = defaultdict(dict)
    own = entry_point.top.module

    def record(function: v.Function | None, kind: int) -> None:
        if (
            function
            and function.parent.module is not own
            and (name := _get_exported_name(function))
        ):
            entries = usage[function.parent.module.key]
            entries[name] = entries.get(name, 0) | kind

    for analysis in entry_point.analyses:
        for function in analysis.dead_callees:
            record(function, GUARDED)
        for frame in analysis.frames:
            for call_edge in frame.list_events(InternalCall):
                record(call_edge.callee.function, CALLED | TRANSFORMED * bool(call_edge.wrapper))
            for load in frame.list_events(Load) if frame.module is own else ():
                entries = usage[load.keys[-1]]
                kind = GUARDED if load.scope.guards & Guard.DEVICE_TESTS else CALLED
                entries[MODULE] = entries.get(MODULE, 0) | kind
    for synthetic in entry_point.synthetic_calls:
        if synthetic.is_local:
            record(synthetic.call_edge.callee.function, CALLED)
    usage.pop(own.key, None)
    return dict(usage)


def _get_exported_name(function: v.Function) -> str:
    if function.parent.function or function.node.name == "<lambda>":
        return ""
    return (
        f"{function.owner.node.name}.{function.node.name}" if function.owner else function.node.name
    )


def select_roots(entry_point: EntryPoint, usage: Usage) -> list[InternalCall]:
    """Return the synthetic calls that reach all code that no other module's analysis covers."""
    top = entry_point.top
    roots = []
    for synthetic, is_cyclic in _select_local_roots(entry_point):
        call_edge, function = synthetic.call_edge, synthetic.call_edge.callee.function
        is_own = function is not None and function.parent.module is top.module
        name = (
            _get_exported_name(function) if function and is_own and not synthetic.is_local else ""
        )
        kind = usage.get(name, 0) if name else 0
        if kind == GUARDED:
            call_edge.scope = Scope(guards=Guard.DEAD)
        if is_cyclic or not kind & (TRANSFORMED if synthetic.is_transformed else CALLED):
            roots.append((call_edge, bool(name)))
    # A method still needs a caller when the code that builds its object is covered elsewhere.
    starts = [top, *filter(None, [entry_point.main])]
    reached = set(
        list_reachable_frames(starts, [call_edge for call_edge, _ in roots], with_dead=True)
    )
    for call_edge, is_exported in roots:
        if is_exported and call_edge.frame not in reached:
            call_edge.frame = top
    return [call_edge for call_edge, _ in roots]


def _select_local_roots(entry_point: EntryPoint) -> Iterator[tuple[SyntheticCall, bool]]:
    """Yield enough calls to reach all code, each with whether only a cycle leads to its callee."""
    called = {
        call_edge.callee.code
        for analysis in entry_point.analyses
        for frame in analysis.frames
        for call_edge in frame.list_events(InternalCall)
        if call_edge.callee.code is not frame.code
    }
    reached: set[Frame] = set()
    by_code: dict[ir.Function, Frame] = {}

    def reach(pending: list[Frame]) -> None:
        while pending:
            if (frame := pending.pop()) not in reached:
                reached.add(frame)
                by_code.setdefault(frame.code, frame)
                pending += [call_edge.callee for call_edge in frame.list_events(InternalCall)]

    reach([*filter(None, [entry_point.main]), entry_point.top])
    # First what nothing calls; then the same, where only another analysis of its home was
    # reached; last, what is called only by code that is itself out of reach.
    candidates, stage = entry_point.synthetic_calls, 0
    while candidates and stage <= 2:
        waiting = []
        for synthetic in candidates:
            call_edge, code = synthetic.call_edge, synthetic.call_edge.callee.code
            home: Frame | None = call_edge.frame
            if home not in reached:
                home = by_code.get(synthetic.definer.code) if stage else None
            is_called = code in called and not synthetic.is_transformed
            if is_called and code in by_code:
                continue
            if home and (stage == 2 or not is_called):
                call_edge.frame = home
                yield synthetic, is_called
                reach([call_edge.callee])
            else:
                waiting.append(synthetic)
        stage = stage + 1 if len(waiting) == len(candidates) else 0
        candidates = waiting
