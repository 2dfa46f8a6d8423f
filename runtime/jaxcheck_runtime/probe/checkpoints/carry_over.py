"""Store a preempted run's state, and give parts of it to a resumed run, to prove what was lost.

Both happen where the two runs correspond: at the first header of a training loop, or the first use
of a DataLoader, after the save in one run and after the load in the other. If the save precedes the
update in the loop's body, the resumed run executes that code again, so they correspond only at the
statement that follows it. A DataLoader that restarts in the middle of an epoch draws from a global
stream, so those can be carried over later, at the first forward pass.
"""

import ast
import functools
import linecache
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import iter_host_tensors
from jaxcheck_runtime.probe.checkpoints.state_items import (
    StateItem,
    iter_state_items,
    iter_stream_items,
)
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.source_location import SourceLocation


def install(recorder: Recorder) -> Callable[[], None]:
    """Returns the function to call at the save after which the run is preempted."""
    if recorder.run_config.carried_state is not None:
        _install_resumed(recorder)
    elif recorder.run_config.state_path:
        return _install_preempted(recorder)
    return lambda: None


def _install_preempted(recorder: Recorder) -> Callable[[], None]:
    headers: set[SourceLocation] = set()
    statements: set[SourceLocation] = set()  # of the loops' bodies, up to the update
    later_statements: set[SourceLocation] = set()  # those of them that follow the save

    def find_loops() -> None:
        for (path, line), loop in _list_enclosing_loops():
            headers.add(SourceLocation(path, loop.lineno))
            statements.update(SourceLocation(path, x.lineno) for x in loop.body if x.lineno <= line)

    def store(frame: FrameType) -> None:
        location = call_stack.get_frame_location(frame)
        is_mid_body = location in later_statements
        states = _read_states(iter_state_items(frame))
        content = {location} if is_mid_body else headers, is_mid_body, states
        _get_state_path(recorder).write_bytes(pickle.dumps(content))
        _call_at_next_forward(recorder, store_streams)

    def store_streams() -> None:
        states = _read_states(iter_stream_items())
        _get_state_path(recorder, "streams").write_bytes(pickle.dumps(states))

    def arm() -> None:
        if not headers:  # JAX's first update is recognized only at the second
            find_loops()
        for (path, line), loop in _list_enclosing_loops():
            later = {SourceLocation(path, x.lineno) for x in loop.body if x.lineno > line}
            later_statements.update(later & statements)
        trigger.arm(headers | later_statements, fires_on_batch=not later_statements)

    recorder.on_first_update.append(find_loops)
    trigger = _LoopTrigger(recorder, store)
    return arm


def _install_resumed(recorder: Recorder) -> None:
    def arm() -> None:
        if (path := _get_state_path(recorder)).exists():
            locations, is_mid_body, _ = pickle.loads(path.read_bytes())
            if is_mid_body:
                recorder.emit_event_once("restore-location", *locations)
            trigger.arm(locations, fires_on_batch=not is_mid_body)

    def carry(frame: FrameType) -> None:
        *_, states = pickle.loads(_get_state_path(recorder).read_bytes())
        if recorder.run_config.carries_streams_late:
            for item in iter_stream_items():
                states.pop(item.name, None)
            _call_at_next_forward(recorder, carry_streams)
        _write_states(recorder, iter_state_items(frame), states)

    def carry_streams() -> None:
        if (path := _get_state_path(recorder, "streams")).exists():
            recorder.emit_event("restore-location", call_stack.find_user_location())
            states = pickle.loads(path.read_bytes())
            _write_states(recorder, iter_stream_items(), states)

    trigger = _LoopTrigger(recorder, carry)
    recorder.on_file_read.append(arm)


def _list_enclosing_loops() -> list[tuple[SourceLocation, ast.For | ast.While]]:
    """Each loop of the user's that is running, with the line at which its frame is."""
    loops = []
    for location in map(call_stack.get_frame_location, call_stack.iter_user_frames()):
        with suppress(SyntaxError, ValueError):
            loops += [
                (location, node)
                for node in ast.walk(ast.parse("".join(linecache.getlines(location.path))))
                if isinstance(node, ast.For | ast.While)
                and node.lineno <= location.line <= (node.end_lineno or 0)
            ]
    return loops


class _LoopTrigger:
    def __init__(self, recorder: Recorder, action: Callable[[FrameType], None]) -> None:
        self._action = recorder.abort_on_error(action)
        self._locations: set[SourceLocation] = set()
        self._is_armed = self._has_fired = self._fires_on_batch = False
        recorder.on_batch.append(lambda: self._fire_in_caller() if self._fires_on_batch else None)
        recorder.finalizers.insert(0, self._fire_in_caller)

    def arm(self, locations: set[SourceLocation], fires_on_batch: bool) -> None:
        if not (self._is_armed or self._has_fired):
            self._is_armed, self._locations, self._fires_on_batch = True, locations, fires_on_batch
            sys.settrace(self._trace)
            for frame in call_stack.iter_user_frames():
                frame.f_trace = self._trace

    def _trace(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self._is_armed or call_stack.is_library(frame.f_code.co_filename):
            return None
        if event == "line" and call_stack.get_frame_location(frame) in self._locations:
            self._fire(frame)
        return self._trace

    def _fire_in_caller(self) -> None:
        if self._is_armed and (frame := next(call_stack.iter_user_frames(), None)):
            self._fire(frame)

    def _fire(self, frame: FrameType) -> None:
        self._is_armed, self._has_fired = False, True
        self._action(frame)
        sys.settrace(None)


def _call_at_next_forward(recorder: Recorder, action: Callable[[], None]) -> None:
    recorder.on_forward.append(functools.cache(action))


def _get_state_path(recorder: Recorder, part: str = "all") -> Path:
    """Its suffix is one that no checkpoint has."""
    return Path(f"{recorder.run_config.state_path}.{recorder.rank or 0}.{part}.lock")


def _read_states(items: Iterable[StateItem]) -> dict[str, bytes]:
    states = {}
    for item in items:
        with suppress(Exception):  # such as a scheduler that holds a lambda
            states[item.name] = pickle.dumps(item.read())
    return states


def _write_states(recorder: Recorder, items: Iterable[StateItem], states: dict[str, bytes]) -> None:
    carried = recorder.run_config.carried_state or ()
    for item in list(items):
        with suppress(Exception):  # its structure may have changed, which leaves it unproven
            state = pickle.loads(states[item.name])
            if _is_lost(state, item.read()):
                recorder.emit_event("lost-state", item.name, item.source)
                if not carried or item.name in carried:
                    item.write(state)


def _is_lost(stored: Any, current: Any) -> bool:
    if type(stored) is int:  # a counter that was lost is lower; the step to start from is higher
        return bool(current < stored)
    return _summarize(stored) != _summarize(current)


def _summarize(state: object) -> list[tuple[str, str]]:
    return sorted((name, host_tensor.digest) for name, host_tensor in iter_host_tensors("", state))
