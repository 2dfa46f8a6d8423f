"""Small questions about what runs below a call, and how often."""

from collections.abc import Iterable
from itertools import chain

from jaxcheck_checkers.domain.contexts import Scope
from jaxcheck_checkers.domain.events import InternalCall
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_step_name

_COUNTERS = ("range", "trange", "count", "arange")


def list_reachable_frames(
    starts: Iterable[Frame], roots: Iterable[InternalCall] = (), with_dead: bool = False
) -> list[Frame]:
    """Return `starts` and all the frames that they can call, also through the synthetic `roots`."""
    synthetic: dict[Frame, list[InternalCall]] = {}
    for call_edge in roots:
        synthetic.setdefault(call_edge.frame, []).append(call_edge)
    frames = list(dict.fromkeys(starts))
    seen = set(frames)
    for frame in frames:
        for call_edge in (*frame.list_events(InternalCall), *synthetic.get(frame, ())):
            if call_edge.callee not in seen and (
                with_dead or not call_edge.scope.guards & Guard.DEAD
            ):
                seen.add(call_edge.callee)
                frames.append(call_edge.callee)
    return frames


def is_step_loop(loop: ir.Loop | ir.Clause) -> bool:
    """Tell the steps of one run from a sweep, where each setting may well get the same seed."""
    if loop.target is None:
        return True
    parts = [*ir.walk(loop.target), *ir.walk(loop.source)]
    if any(type(part) is ir.Call and ir.get_last_name(part) in _COUNTERS for part in parts):
        return True
    if type(loop.source) is ir.Display:
        return False
    return any(is_step_name(ir.get_last_name(part)) for part in parts) or _chains_results(loop)


def _chains_results(loop: ir.Loop | ir.Clause) -> bool:
    """Recognise `x = f(key, x)`. The settings of a sweep do not feed each other."""
    return type(loop) is ir.Loop and any(
        type(node) is ir.Assign
        and type(node.value) is ir.Call
        and type(target := node.targets[0]) is ir.Name
        and target.name not in map(ir.get_last_name, ir.walk(loop.target or loop.source))
        and any(
            type(argument) is ir.Name and argument.name == target.name
            for argument in node.value.arguments
        )
        for node in loop.body[:1]
    )


def list_loop_events(frame: Frame, loop: Scope, without: Event | None = None) -> list[Event]:
    """Return all that one iteration can do, also in its callees, apart from the event `without`."""
    events = [
        event for event in frame.events if event is not without and loop in event.scope.chain()
    ]
    callees = list_reachable_frames(event.callee for event in events if type(event) is InternalCall)
    return [
        event
        for event in chain(events, *(callee.events for callee in callees))
        if not event.scope.guards & Guard.DEAD
    ]
