"""Summarise what each frame does to keys, once for all entry points."""

from collections.abc import Iterator
from typing import cast

from jaxcheck_checkers.dataflow.prng_keys import consumers
from jaxcheck_checkers.dataflow.prng_keys.state import State, Summary
from jaxcheck_checkers.dataflow.prng_keys.statements import summarize_body
from jaxcheck_checkers.dataflow.prng_keys.terms import Terms, is_literal
from jaxcheck_checkers.dataflow.prng_keys.uses import KEY_CREATION, ConstantKey, KeyViolations
from jaxcheck_checkers.dataflow.project import Project, format_function_name
from jaxcheck_checkers.domain.events import CALLBACK, Construct, ExternalCall, InternalCall, Write
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.aliases import JAX_LIBRARIES
from jaxcheck_checkers.name_heuristics import is_key_name, is_step_function, may_hold_key


def find_key_violations(project: Project) -> KeyViolations:
    summaries = project.get_cache(_Summaries)
    entry_point, violations = project.entry_point, KeyViolations()
    for frame in project.frames:
        if frame is entry_point.main:
            continue  # it is read with the rest of its module
        summary = summaries.get_summary(
            frame, entry_point.main if frame is entry_point.top else None
        )
        if summary is None:
            continue
        violations.reuses += summary.violations.reuses
        violations.tested += summary.violations.tested
        violations.stored += summary.violations.stored
        violations.constants += summary.violations.constants
        # A caller that is in sight shows for itself what becomes of a key.
        if summary.violations.returned and all(
            call_edge.via == CALLBACK for call_edge in project.get_callers().get(frame, ())
        ):
            violations.returned += summary.violations.returned
        if frame.trace.depth and is_step_function(frame.code.name):
            violations.constants += _iter_step_constants(project, frame, summary)
    return violations


def _iter_step_constants(project: Project, frame: Frame, summary: Summary) -> Iterator[ConstantKey]:
    """A jitted step exists to be called many times, even if its caller is out of sight."""
    for term, use in summary.uses:
        if use.kind == KEY_CREATION and use.origin and is_literal(term.parts[1]):
            path = project.find_call_path(frame)
            if path and path[-1].is_synthetic and path[-1].origin:
                yield ConstantKey(
                    use.origin, f"on every call of {format_function_name(frame)}", use.is_deliberate
                )


class _Summaries:
    def __init__(self) -> None:
        self._terms = Terms()
        self._by_frame: dict[Frame, Summary | None] = {}
        self._by_signature: dict[object, Summary] = {}

    def get_summary(self, frame: Frame, main: Frame | None = None) -> Summary | None:
        """Return None for a frame in which no key is handled, as most are."""
        if frame not in self._by_frame:
            self._by_frame[frame] = None  # recursion learns nothing
            frames = [frame, main] if main else [frame]
            callees = [
                self.get_summary(call_edge.callee)
                for part in frames
                for call_edge in part.list_events(InternalCall)
            ]
            if any(callees) or any(map(_handles_keys, frames)):
                events = [event for part in frames for event in part.events]
                signature = self._get_signature(frame, events)
                if signature not in self._by_signature:
                    state = State(frame, events, self._terms, self.get_summary)
                    self._by_signature[signature] = summarize_body(
                        state, frame.code.body + (frame.module.source.main if main else [])
                    )
                self._by_frame[frame] = self._by_signature[signature]
        return self._by_frame[frame]

    def _get_signature(self, frame: Frame, events: list[Event]) -> object:
        """Frames that differ only in what has nothing to do with keys share one summary."""
        links: list[object] = []
        for event in events:
            if type(event) is InternalCall:
                links.append(
                    (
                        event.node,
                        event.shift,
                        event.via,
                        event.callee.code,
                        self._by_frame[event.callee],
                    )
                )
            elif type(event) is ExternalCall:
                is_library_call = type(event.node) is ir.Call and event.method in (
                    "init",
                    "apply",
                    *consumers.SAMPLING_METHODS,
                    "init_with_output",
                )
                consumed = (
                    tuple(consumers.iter_consumed_keys(event, cast(ir.Call, event.node)))
                    if is_library_call
                    else ()
                )
                links.append(
                    (
                        event.node,
                        event.name,
                        event.arguments.shift,
                        tuple(use[:2] for use in consumed),
                    )
                )
            elif type(event) is Construct:
                links.append((event.node, event.instance.kind.node))
        return frame.code, frozenset(frame.dead_arms or ()), *links


def _handles_keys(frame: Frame) -> bool:
    if JAX_LIBRARIES.isdisjoint(frame.module.libraries):
        return False
    code = frame.code
    kept_names = (
        code.local_names if code.name == "__init__" else code.captured if frame.function else ()
    )
    return (
        any(may_hold_key(name) for name in kept_names)
        or any(map(consumers.touches_keys, frame.list_events(ExternalCall)))
        or any(
            isinstance(write.key, str) and is_key_name(write.key)
            for write in frame.list_events(Write)
        )
    )


def get_summary(project: Project, frame: Frame) -> Summary | None:
    return project.get_cache(_Summaries).get_summary(frame)
