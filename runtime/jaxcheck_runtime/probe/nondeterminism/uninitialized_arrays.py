"""Fill NumPy's uninitialized arrays, since two heaps can hold the same bytes by chance."""

from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import, hook_function
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.overrides import Source

_MMAP_THRESHOLD_BYTES = 128 << 10  # a larger block is usually fresh pages, which are zero


def install(event_sink: EventSink) -> None:
    run_config = event_sink.run_config
    is_overridden = run_config.has_override(Source.UNINITIALIZED_MEMORY)
    fill_byte = 0 if is_overridden else run_config.fill_byte

    def allocate(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        array = original(*args, **kwargs)
        is_plain = type(array).__name__ == "ndarray" and array.dtype.kind in "iufc"
        if is_plain and array.nbytes < _MMAP_THRESHOLD_BYTES and call_stack.find_caller_location():
            array.ravel("K").view("uint8").fill(fill_byte)
        return array

    def instrument(numpy: ModuleType) -> None:
        true_empty = numpy.empty
        wrap_attribute(numpy, "empty")(allocate)

        def create_compiler(original: Function, /, *args: Any, **kwargs: Any) -> None:
            vars(numpy)["empty"] = true_empty  # Dynamo cannot trace the wrapper
            original(*args, **kwargs)

        hook_function("torch._dynamo.eval_frame", "OptimizeContext.__init__", create_compiler)

    if run_config.variant or is_overridden:
        after_import("numpy")(instrument)
