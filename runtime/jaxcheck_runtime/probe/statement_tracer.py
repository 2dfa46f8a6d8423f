"""Follow the user's code statement by statement, to find where a difference enters it."""

import ast
import functools
import linecache
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection import object_graph
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.fingerprints import compute_fingerprint
from jaxcheck_runtime.probe.import_hooks import during_library_import
from jaxcheck_runtime.probe.nondeterminism.global_rng import StreamMonitor
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import StatementRecord

_MAX_STATEMENT_VISITS = 40
_MAX_FUNCTION_CALLS = 400
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class _Statement(NamedTuple):
    location: SourceLocation
    last_line: int
    names: tuple[tuple[str, ...], ...]  # `self.rows` is ("self", "rows")


@functools.cache
def parse_statements(path: str) -> dict[int, _Statement]:
    """By line. A compound statement stands for its header alone."""
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    by_line: dict[int, _Statement] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            fields = (value for name, value in ast.iter_fields(node) if name not in _BLOCKS)
            header = [
                child for field in fields for child in (field if type(field) is list else [field])
            ]
            parts = [
                part for child in header if isinstance(child, ast.AST) for part in ast.walk(child)
            ]
            last = max([node.lineno, *(getattr(part, "end_lineno", 0) for part in parts)])
            names = tuple(dict.fromkeys(filter(None, map(_get_dotted_name, parts))))
            statement = _Statement(
                SourceLocation(call_stack.get_real_path(path), node.lineno), last, names
            )
            by_line |= dict.fromkeys(range(node.lineno, last + 1), statement)
    return by_line


def _get_dotted_name(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute) and (owner := _get_dotted_name(node.value)):
        return (*owner, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def install(event_sink: EventSink, streams: StreamMonitor, owns_process: bool) -> None:
    tracer = _Tracer(event_sink, streams)
    event_sink.finalizers.append(tracer.finish)
    if owns_process:
        during_library_import.append(_suspend_tracing)
        threading.settrace(tracer.on_call)
    sys.settrace(tracer.on_call)


@contextmanager
def _suspend_tracing() -> Iterator[None]:
    """Importing a framework makes millions of calls."""
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(tracer)


class _Tracer:
    def __init__(self, event_sink: EventSink, streams: StreamMonitor) -> None:
        self.event_sink, self.streams = event_sink, streams
        self._previous_tracer = sys.gettrace()
        traces_all = event_sink.run_config.trace_all_visits
        self.max_visit_count = sys.maxsize if traces_all else _MAX_STATEMENT_VISITS
        follows_all_calls = traces_all or streams.has_statement_overrides
        self._max_call_count = sys.maxsize if follows_all_calls else _MAX_FUNCTION_CALLS
        self.statement_records: list[StatementRecord] = []
        self.visits: Counter[SourceLocation] = Counter()
        self._calls: Counter[CodeType] = Counter()
        self._is_ignored: dict[str, bool] = {}

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        is_ignored = self._is_ignored.get(code.co_filename)
        if is_ignored:
            return None
        if is_ignored is None:
            self._is_ignored[code.co_filename] = call_stack.is_library(code.co_filename)
            return self.on_call(frame, event, argument)
        self._calls[code] += 1
        is_expression = code.co_name.startswith("<") and code.co_name != "<module>"
        if is_expression or self._calls[code] > self._max_call_count:
            return None
        return _FrameTracer(self, frame)

    def finish(self) -> None:
        sys.settrace(self._previous_tracer)
        for frame in call_stack.iter_frames():
            if isinstance(frame.f_trace, _FrameTracer):
                frame.f_trace.leave_statement(frame)
        self.event_sink.emit_event("statements", self.statement_records)


class _FrameTracer:
    """The trace function of one frame."""

    def __init__(self, tracer: _Tracer, frame: FrameType) -> None:
        self._tracer = tracer
        self._by_line = parse_statements(frame.f_code.co_filename)
        self._statement: _Statement | None = None
        self._is_recorded = False
        self._before: list[str] = []
        self._first_nested = 0
        is_main_thread = threading.current_thread() is threading.main_thread()
        self._record_values = tracer.event_sink.run_config.trace_statements and is_main_thread
        outer = (
            outer_frame.f_trace
            for outer_frame in call_stack.iter_frames()
            if outer_frame is not frame
        )
        self._caller = next(
            (outer_frame for outer_frame in outer if isinstance(outer_frame, _FrameTracer)), None
        )
        if self._caller and self._caller._is_recorded:
            self._caller._attribute_draws()
            arguments = frame.f_code.co_varnames[: frame.f_code.co_argcount]
            self._caller._append_record(
                self._fingerprint_names(frame, [(name,) for name in arguments])
            )

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "_FrameTracer":
        if event == "return":
            returned = self._fingerprint_values([argument]) if self._is_recorded else []
            self.leave_statement(frame, returned)
            if self._caller and self._caller._is_recorded:
                self._caller._before += returned
            if self._caller:
                self._caller._apply_stream_overrides()
        elif event == "exception":
            self._tracer.event_sink.record_caught_error(
                argument[1], call_stack.get_frame_location(frame)
            )
        elif event == "line":
            statement = self._by_line.get(frame.f_lineno, self._statement)
            if statement and statement is not self._statement:
                self.leave_statement(frame)
                self._enter_statement(frame, statement)
        return self

    def _enter_statement(self, frame: FrameType, statement: _Statement) -> None:
        self._statement = statement
        self._tracer.visits[statement.location] += 1
        self._is_recorded = self._tracer.visits[statement.location] <= self._tracer.max_visit_count
        if self._is_recorded:
            self._tracer.streams.attribute_draws_to(None)
            self._tracer.streams.current_location = statement.location
            self._before = self._fingerprint_names(frame, statement.names)
            self._first_nested = len(self._tracer.statement_records)
        self._apply_stream_overrides()

    def _apply_stream_overrides(self) -> None:
        if self._statement and self._tracer.streams.has_statement_overrides:
            self._tracer.streams.apply_statement_overrides(self._statement.location)

    def leave_statement(self, frame: FrameType, returned: Iterable[str] = ()) -> None:
        if self._statement and self._is_recorded:
            self._attribute_draws()
            self._append_record([*self._fingerprint_names(frame, self._statement.names), *returned])
        self._is_recorded = False

    def _attribute_draws(self) -> None:
        if self._statement:
            self._tracer.streams.attribute_draws_to(self._statement.location)

    def _append_record(self, after: list[str]) -> None:
        if self._statement and self._record_values:
            statement_records = self._tracer.statement_records
            nested = len(statement_records) - self._first_nested
            statement_records.append(
                StatementRecord(*self._statement[:2], self._before[:], after, nested)
            )

    def _fingerprint_names(self, frame: FrameType, names: Iterable[tuple[str, ...]]) -> list[str]:
        if not self._record_values:
            return []
        scopes = frame.f_locals, frame.f_globals
        values = []
        for name, *attributes in names:
            value = next((scope[name] for scope in scopes if name in scope), None)
            for attribute in attributes:
                value = object_graph.get_attributes(value).get(attribute)
            values.append(value)
        return self._fingerprint_values(values)

    def _fingerprint_values(self, values: list[object]) -> list[str]:
        event_sink = self._tracer.event_sink
        return [
            compute_fingerprint(value, event_sink.read_host_tensor)
            for value in values
            if self._record_values
        ]
