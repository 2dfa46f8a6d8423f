"""Explain how code comes to be traced."""

from collections.abc import Iterable, Iterator

from jaxcheck_checkers.dataflow.confidence import MAX_DOUBT, measure_trace_doubt
from jaxcheck_checkers.dataflow.project import Project, describe_call_path, format_function_name
from jaxcheck_checkers.domain.contexts import HOST
from jaxcheck_checkers.domain.events import InternalCall
from jaxcheck_checkers.domain.frames import E, Event
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Related
from jaxcheck_checkers.library_specs.transforms import WRAPPERS
from jaxcheck_checkers.name_heuristics import is_setup_function

# Code that is meant to fail, or that has stepped out of the trace.
EXEMPT_GUARDS = Guard.EXPECTS_FAILURE | Guard.UNTRACED | Guard.SWITCHED


def iter_traced_events(project: Project, events: Iterable[E]) -> Iterator[E]:
    """Yield the events that run once, while tracing, and are left out of later calls."""
    return project.iter_reachable(
        (event for event in events if event.frame.trace.depth), EXEMPT_GUARDS
    )


def find_trace_path(project: Project, event: Event) -> list[InternalCall]:
    """Return the calls from the transform that matters most down to the event."""
    chain = project.find_call_path(event.frame, EXEMPT_GUARDS)
    trace = event.frame.trace
    for index in reversed(range(len(chain))):
        call_edge = chain[index]
        outer = call_edge.frame.trace
        deepens = outer.depth < trace.depth or call_edge.is_synthetic
        if call_edge.origin and (
            deepens if trace.depth else outer == HOST or call_edge.via in WRAPPERS
        ):
            return chain[index:]
    return []


def explain_trace(project: Project, event: Event) -> tuple[str, tuple[Related, ...]]:
    """Return the transform's name, and the path from it as evidence."""
    chain = find_trace_path(project, event)
    if not chain or not chain[0].origin:
        return "a trace", ()
    entry = chain[0]
    name = f"`{entry.via}`"
    start = Related(chain[0].origin, f"{format_function_name(entry.callee)} is traced by {name}")
    return name, (start, *describe_call_path(chain[1:]))


def is_doubtful(project: Project, event: Event) -> bool:
    return measure_trace_doubt(event, find_trace_path(project, event)) > MAX_DOUBT


def is_traced_for_setup(project: Project, event: Event) -> bool:
    """Whether the transformed function is named as one-off set-up, so its trace is its only run."""
    return any(
        is_setup_function(entry.callee.code.name) for entry in find_trace_path(project, event)[:1]
    )
