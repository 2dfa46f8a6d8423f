"""The receiver of a run's events, which `event_log` reads."""

from __future__ import annotations

import json
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.source_location import SourceLocation

if TYPE_CHECKING:
    from jaxcheck_runtime.introspection.tensor_summary import HostTensor


_ROUTINE_ERRORS = (ImportError, StopIteration, StopAsyncIteration, FileExistsError)


class EventSink(ABC):
    def __init__(self, run_config: RunConfig) -> None:
        self.run_config = run_config
        self.sees_tensors = False  # a framework is loaded, or the script has marked something
        self.finalizers: list[Callable[[], None]] = []  # the run ends, or is halted
        self.has_read_clock = False  # in the user's own code
        self._emitted_events: set[object] = set()
        # The latest exception that the script handled, until it does more tensor work.
        self.caught_error: tuple[str, SourceLocation | None] | None = None

    @abstractmethod
    def emit_event(self, *event: object) -> None: ...

    def emit_event_once(self, *event: object) -> None:
        if event not in self._emitted_events:
            self._emitted_events.add(event)
            self.emit_event(*event)

    def record_source_use(self, source: Source, location: SourceLocation | None) -> None:
        self.emit_event_once("source", source, location)

    def record_caught_error(
        self, error: BaseException, location: SourceLocation | None = None
    ) -> None:
        if isinstance(error, Exception) and not isinstance(error, _ROUTINE_ERRORS):
            location = call_stack.find_raising_location(error) or location
            self.caught_error = traceback.format_exception_only(error)[-1].strip(), location

    def read_host_tensor(self, value: object) -> HostTensor | None:
        # That module is loaded with the framework.
        module = sys.modules.get("jaxcheck_runtime.introspection.host_tensors")
        return module.to_host_tensor(value) if module and self.sees_tensors else None


class InMemoryEventSink(EventSink):
    def __init__(self, run_config: RunConfig) -> None:
        super().__init__(run_config)
        self.sees_tensors = True
        self.events: list[Any] = []

    def emit_event(self, *event: object) -> None:
        self.events.append(json.loads(json.dumps(event)))  # as an event log stores it
