"""The order in which threads and workers finish."""

import itertools
import threading
from time import sleep
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.nondeterminism.deterministic_scheduler import DeterministicScheduler
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.overrides import Source

_DELAYED_TASK_COUNT = 64
_DELAY_SECONDS = (0.006, 0.004, 0.002, 0.0)


def install(recorder: Recorder) -> None:
    has_override = recorder.run_config.has_override(Source.SCHEDULING)
    scheduler = DeterministicScheduler() if has_override else None
    task_counter = itertools.count()

    def record_use() -> None:
        if location := call_stack.find_user_location():
            recorder.record_source_use(Source.SCHEDULING, location)

    def run_with_delay(original: Function, *args: Any) -> Any:
        """Short tasks finish in the order in which they began, until the machine is busy."""
        if (
            recorder.run_config.is_perturbed
            and not has_override
            and (task := next(task_counter)) < _DELAYED_TASK_COUNT
        ):
            sleep(_DELAY_SECONDS[task % len(_DELAY_SECONDS)])
        return original(*args)

    @wrap_attribute(threading.Thread, "start")
    def start(original: Function, thread: Any) -> None:
        if not _is_user_thread(thread):
            original(thread)
            return
        record_use()
        if scheduler:
            scheduler.start(thread, original)
        else:
            run = thread.run
            thread.run = lambda: run_with_delay(run)
            original(thread)

    @after_import("concurrent.futures.thread")
    def _(module: ModuleType) -> None:
        wrap_attribute(module._WorkItem, "run")(run_with_delay)

    @after_import("concurrent.futures._base")
    def _(module: ModuleType) -> None:
        @wrap_attribute(module, "as_completed")
        def as_completed(original: Function, fs: Any, timeout: float | None = None) -> Any:
            record_use()
            if not has_override:
                return original(fs, timeout)
            return (done for future in list(fs) for done in original([future], timeout))

    @after_import("multiprocessing.pool")
    def _(module: ModuleType) -> None:
        @wrap_attribute(module.Pool, "imap_unordered")
        def imap_unordered(original: Function, pool: Any, *args: Any, **kwargs: Any) -> Any:
            record_use()
            return pool.imap(*args, **kwargs) if has_override else original(pool, *args, **kwargs)

    @after_import("torch.utils.data.dataloader")
    def _(module: ModuleType) -> None:
        @wrap_attribute(module.DataLoader, "__init__")
        def make_loader(original: Function, *args: Any, **kwargs: Any) -> None:
            if not kwargs.get("in_order", True):
                record_use()
                kwargs["in_order"] = has_override
            original(*args, **kwargs)


def _is_user_thread(thread: Any) -> bool:
    """Not the threads with which a library draws a progress bar, or feeds a pipe."""
    modules = (type(thread).__module__, getattr(thread._target, "__module__", None) or "")
    if any(name.startswith(("multiprocessing", "concurrent.futures.process")) for name in modules):
        return False
    return call_stack.find_caller_location(through_standard_library=True) is not None
