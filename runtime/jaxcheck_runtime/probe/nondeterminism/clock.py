"""The time and the process id, as the user's own code reads them. Libraries get the true ones."""

import math
import os
import sys
import threading
import time
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.call_stack import find_caller_location
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, set_on_builtin_type, wrap_attribute
from jaxcheck_runtime.protocol.overrides import Source

# Concurrent runs share their date, hour and second, which two manual runs need not. The shift goes
# into the past, where no deadline has expired and no file is old enough to be pruned.
_SHIFT_SECONDS = -(86_400 + 3_600 + 60 + 7)
_OVERRIDE_SECONDS, _OVERRIDE_PID = 1_700_000_000, 4242
_TICK_SECONDS = 2.0**-9  # a power of two, so that a duration is exact from any origin
_STOPWATCHES = ("perf_counter", "monotonic", "process_time", "thread_time")


class _VirtualClock:
    """Advances with each reading, or a loop that waits for it would never end."""

    def __init__(self) -> None:
        self.elapsed_seconds = 0.0

    def read(self, origin: int) -> float:
        self.elapsed_seconds += _TICK_SECONDS
        return origin + self.elapsed_seconds


def _is_library_measurement() -> bool:
    """Whether a library reads the clock for the script. The standard library does so to wait."""
    paths = (frame.f_code.co_filename for frame in call_stack.iter_frames())
    caller = next((path for path in paths if not call_stack.is_jaxcheck_file(path)), "<none>")
    return (
        threading.current_thread() is threading.main_thread()
        and not call_stack.is_stdlib_or_jaxcheck(caller)
        and call_stack.find_user_location() is not None
    )


def install(event_sink: EventSink) -> None:
    run_config, true_time = event_sink.run_config, time.time
    user_clock, library_clock = _VirtualClock(), _VirtualClock()
    shift_seconds = _SHIFT_SECONDS * run_config.variant

    def get_substitute_time(clock_name: str = "time") -> float | None:
        """The time that the caller gets, in seconds, or None for the true one."""
        if not (location := find_caller_location()):
            is_fixed = run_config.fix_durations and clock_name != "monotonic"
            if is_fixed and _is_library_measurement():
                return library_clock.read(_OVERRIDE_SECONDS + shift_seconds)
            return None
        event_sink.record_source_use(Source.CLOCK, location)
        event_sink.has_read_clock = True
        if run_config.has_override(Source.CLOCK, location):
            return user_clock.read(_OVERRIDE_SECONDS)
        if run_config.fix_durations:
            return user_clock.read(_OVERRIDE_SECONDS + shift_seconds)
        is_shifted = clock_name == "time" and shift_seconds and run_config.shift_clock
        return true_time() + shift_seconds if is_shifted else None

    def instrument_clock(name: str) -> None:
        @wrap_attribute(time, name, f"{name}_ns")
        def read(original: Function) -> Any:
            if (seconds := get_substitute_time(name)) is None:
                return original()
            if original.__name__.endswith("_ns"):
                return int(seconds) * 10**9 + int(seconds % 1 * 1e9)
            return seconds

    for name in ("time", *_STOPWATCHES):
        instrument_clock(name)
    local_time = time.localtime

    @wrap_attribute(time, "localtime", "gmtime", "ctime")
    def convert(original: Function, seconds: float | None = None) -> Any:
        return original(get_substitute_time() if seconds is None else seconds)

    @wrap_attribute(time, "strftime")
    def format_time(original: Function, layout: str, *time_fields: object) -> Any:
        return original(layout, *(time_fields or [local_time(get_substitute_time())]))

    if run_config.fix_durations or any(
        item.source == Source.CLOCK for item in run_config.overrides
    ):

        @wrap_attribute(time, "sleep")
        def sleep(original: Function, seconds: float) -> None:
            if find_caller_location():  # whole seconds, so that a random delay is no duration
                user_clock.elapsed_seconds += math.ceil(seconds)
            original(seconds)

    @after_import("datetime")
    def _(module: ModuleType) -> None:
        true_now = vars(module.datetime)["now"]

        def now(cls: Any, tz: object = None) -> Any:
            seconds = get_substitute_time()
            return true_now(cls, tz) if seconds is None else cls.fromtimestamp(seconds, tz)

        def utcnow(cls: Any) -> Any:
            return now(cls, module.timezone.utc).replace(tzinfo=None)

        for method in (now, utcnow):
            set_on_builtin_type(module.datetime, method.__name__, classmethod(method))

    @wrap_attribute(os, "getpid", "getppid")
    def process_id(original: Function) -> Any:
        is_property = sys._getframe(1).f_code.co_name == "ident"  # `current_process().pid`
        if location := find_caller_location(through_standard_library=is_property):
            event_sink.record_source_use(Source.PROCESS_ID, location)
            if run_config.has_override(Source.PROCESS_ID, location):
                return _OVERRIDE_PID
        return original()
