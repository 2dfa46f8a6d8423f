"""Find values that a trace has baked in, and that change before it is used again."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from jaxcheck_checkers.dataflow.call_graph import list_reachable_frames
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import is_first_iteration_only
from jaxcheck_checkers.dataflow.traced_code import find_trace_path, iter_traced_events
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.classes import is_layer
from jaxcheck_checkers.domain.contexts import Scope
from jaxcheck_checkers.domain.events import (
    Capture,
    Cell,
    Construct,
    ExternalCall,
    InternalCall,
    Write,
)
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.value_operations import get_alternatives
from jaxcheck_checkers.frontend import ir

# For each frame, its own events through which something happens.
CallerEvents = dict[Frame, list[Event]]


def iter_stale_captures(project: Project) -> Iterator[tuple[Capture, Write]]:
    captures: dict[Cell, list[Capture]] = defaultdict(list)
    # What is written inside the trace is `jit-state-mutation`'s to report.
    mutated = {write.cell for write in project.events(Write) if write.outlives_trace}
    for capture in iter_traced_events(project, project.events(Capture)):
        if capture.cell not in mutated:
            captures[capture.cell].append(capture)
    writes = (w for w in project.events(Write) if w.cell in captures and not w.frame.trace.depth)
    for write in project.iter_reachable(filter(_may_differ, writes)):
        assert write.cell
        changes = _find_caller_events(project, write, write.cell)
        for capture in captures[write.cell]:
            if _is_stale(project, capture, changes):
                yield capture, write


def _find_caller_events(project: Project, event: Event, cell: Cell) -> CallerEvents:
    """Follow callers upwards. A function's variables are new each time it is called."""
    leads: CallerEvents = defaultdict(list)
    pending = [event]
    while pending:
        current = pending.pop()
        frame = current.frame
        leads[frame].append(current)
        if len(leads[frame]) == 1 and frame is not cell[0]:
            entries = project.get_callers().get(frame, ())
            pending += [
                call_edge for call_edge in entries if not call_edge.scope.guards & Guard.DEAD
            ]
    return leads


def _is_stale(project: Project, capture: Capture, changes: CallerEvents) -> bool:
    route = find_trace_path(project, capture)
    traced = _get_cache_identity(route[0]) if route else None
    if traced is None:
        return False
    for frame, calls in _find_caller_events(project, capture, capture.cell).items():
        for change in changes.get(frame, ()) if not frame.trace.depth else ():
            if any(
                not _is_renewed_in(span, frame, traced, capture.cell[0])
                for span in _iter_spans(frame, change, calls)
            ):
                return True
    return False


def _get_cache_identity(entry: InternalCall) -> v.Function | v.Transformed | None:
    """Return the object by which JAX finds its cached trace. A new one is traced afresh."""
    wrapper, function = entry.wrapper, entry.callee.function
    if (
        wrapper
        and function
        and (type(wrapper.target) is not v.Function or wrapper.transform.is_torch)
    ):
        return wrapper
    return function


def _iter_spans(frame: Frame, change: Event, calls: list[Event]) -> Iterator[Scope | list[Event]]:
    """Yield each loop, or run of events, that holds a call, the change and another call."""
    for loop in change.scope.list_loops():
        is_repeated = any(loop in call.scope.list_loops() for call in calls)
        if is_repeated and not is_first_iteration_only(change.scope, loop):
            yield loop
    order = {event: index for index, event in enumerate(frame.events)}
    before = [
        order[c] for c in calls if order[c] < order[change] and c.scope.leads_to(change.scope)
    ]
    after = [order[c] for c in calls if order[c] > order[change] and change.scope.leads_to(c.scope)]
    if before and after:
        yield frame.events[max(before) + 1 : min(after) + 1]


def _is_renewed_in(
    span: Scope | list[Event], frame: Frame, traced: v.Function | v.Transformed, owner: object
) -> bool:
    """Whether a new function to trace, or a new object to read, is made within the span."""
    if isinstance(span, Scope):
        is_own = traced.parent.variables is frame.variables and span in traced.scope.chain()
        if is_own or (type(owner) is v.Container and owner.scope and span in owner.scope.chain()):
            return True
        span = [event for event in frame.events if span in event.scope.chain()]
    below = list_reachable_frames(event.callee for event in span if type(event) is InternalCall)
    events = chain.from_iterable([span, *(entry.events for entry in below)])
    return any(entry.code is traced.parent.code for entry in below) or any(
        (type(event) is Construct and event.instance is owner)
        or (type(event) is ExternalCall and event.result is traced)
        for event in events
    )


def _may_differ(write: Write) -> bool:
    """`size = count_rows()` stores the same thing each time, for all that can be seen."""
    source = write.assignment.value if write.assignment else None
    if type(write.value) in (v.Function, v.Partial, v.Bound):
        return False
    if type(source) is ir.Name and write.owner is None and _is_network(write.value):
        return source.name not in write.frame.code.parameter_names  # `global net; net = given`
    if type(source) is ir.Call and type(source.function) is ir.Name:
        return bool(source.arguments or source.keywords) or type(write.value) in (
            v.Array,
            v.Entropy,
        )
    return True


def _is_network(value: v.Value) -> bool:
    return any(
        type(option) is v.Instance and is_layer(option.kind) for option in get_alternatives(value)
    )
