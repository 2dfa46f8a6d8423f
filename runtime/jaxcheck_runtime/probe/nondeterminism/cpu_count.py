"""The number of cores and threads, as the user's own code reads it."""

import os
import sys
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.overrides import Source

_CORES_VARIABLE = "JAXCHECK_CORES"  # the affinity mask before it was narrowed
_COUNTERS = {
    "os": ("cpu_count", "process_cpu_count"),
    "psutil": ("cpu_count",),
    "joblib": ("cpu_count",),
    "torch": ("get_num_threads",),
}


def install(event_sink: EventSink) -> None:
    run_config = event_sink.run_config
    all_cores = set(range(os.cpu_count() or 1))
    if run_config.use_one_core and sys.platform == "linux":
        mask = os.environ.setdefault(_CORES_VARIABLE, " ".join(map(str, os.sched_getaffinity(0))))
        all_cores = set(map(int, mask.split()))
        os.sched_setaffinity(0, {min(all_cores)})  # XLA counts these

    def read_count(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        value = original(*args, **kwargs)
        if not (location := call_stack.find_caller_location(through_standard_library=True)):
            return value
        event_sink.record_source_use(Source.CORE_COUNT, location)
        if not run_config.use_one_core:
            return value
        if not run_config.has_override(Source.CORE_COUNT, location):
            return value if isinstance(value, set) else 1
        if isinstance(value, set):
            return all_cores
        if original.__name__ == "get_num_threads":
            return run_config.reference_thread_count
        return value if original.__name__ == "cpu_count" and value != 1 else len(all_cores)

    def instrument(module: ModuleType) -> None:
        names = [name for name in _COUNTERS[module.__name__] if hasattr(module, name)]
        wrap_attribute(module, *names)(read_count)

    for module_name in _COUNTERS:
        # Dynamo folds torch's own function into a constant, so it is replaced only where needed.
        if module_name != "torch" or run_config.use_one_core:
            after_import(module_name)(instrument)
    if sys.platform == "linux":
        wrap_attribute(os, "sched_getaffinity")(read_count)
