"""Record the writes that may be checkpoints, and let them complete before a preemption."""

import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import monotonic, sleep, time
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state import native_io
from jaxcheck_runtime.protocol.run_config import FILE_TIME_RESOLUTION_SECONDS

_NON_CHECKPOINTS = re.compile(
    r"\.(log|txt|csv|tsv|jsonl|ya?ml|png|jpe?g|gif|svg|pdf|html|mp4|wav|lock|py|pyc(\.\d+)?)$"
    r"|tfevents|^/(dev|proc|sys)/|/torchinductor_|/\.cache/|(metric|result|histor|log)[^/]*\.json$"
)
_COMPLETION_TIMEOUT_SECONDS = 60


def install(recorder: Recorder, on_last_save: Callable[[], None]) -> None:
    earlier_threads: set[threading.Thread] = set()
    futures: list[Any] = []
    last_save_step = [0]
    background_task = threading.local()

    def get_save_point() -> tuple[object, ...] | None:
        """A write in a task that the script started counts at the start of that task."""
        if threading.current_thread() is not threading.main_thread():
            return getattr(background_task, "save_point", None)
        if recorder.update_count and (location := call_stack.find_user_location()):
            return location, recorder.step, recorder.update_count, recorder.is_mid_epoch
        return None

    def begin_save() -> None:
        is_preempted = 0 < recorder.run_config.preempt_from_step <= recorder.step
        if last_save_step[0] != recorder.step:
            last_save_step[0] = recorder.step
            earlier_threads.update(threading.enumerate())
            futures.clear()
            if is_preempted:
                sleep(2 * FILE_TIME_RESOLUTION_SECONDS)  # earlier files must be older
        if is_preempted:
            step_count = min(recorder.step, recorder.run_config.steps or recorder.step)
            recorder.run_config = replace(recorder.run_config, steps=step_count)
            on_last_save()

    def record_save(path: object) -> None:
        if not isinstance(path, str | bytes | os.PathLike) or recorder.has_ended:
            return
        if save_point := get_save_point():
            if threading.current_thread() is threading.main_thread():
                begin_save()
            real_path = call_stack.get_real_path(os.fsdecode(path))
            recorder.emit_event("save", real_path, *save_point, time())

    def bind_save_point(task: Function) -> Function:
        is_user_task = call_stack.find_caller_location(through_standard_library=True)
        if not (is_user_task and (save_point := get_save_point())):
            return task
        if recorder.run_config.preempt_from_step == recorder.step == recorder.run_config.steps:
            begin_save()  # an earlier run has shown that this step saves

        def run_task(*args: Any, **kwargs: Any) -> Any:
            background_task.save_point = save_point
            return task(*args, **kwargs)

        return run_task

    @wrap_attribute(threading.Thread, "start")
    def start_thread(original: Function, thread: Any) -> None:
        if not thread.daemon:
            thread.run = bind_save_point(thread.run)
        original(thread)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write and not arguments[2] & os.O_APPEND and not isinstance(arguments[0], int):
            name = os.fsdecode(arguments[0])
            if not (
                name.startswith(recorder.run_config.directory) or _NON_CHECKPOINTS.search(name)
            ):
                record_save(name)

    @after_import("concurrent.futures.thread")
    def _(module: ModuleType) -> None:
        @wrap_attribute(module.ThreadPoolExecutor, "submit")
        def submit(original: Function, pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
            future = original(pool, bind_save_point(task), *args, **kwargs)
            futures.extend([future] if last_save_step[0] == recorder.step else [])
            return future

    def wait_for_asynchronous_saves() -> None:
        """A pool's workers never end, so their tasks are awaited instead."""
        deadline = monotonic() + _COMPLETION_TIMEOUT_SECONDS
        for thread in (
            set(threading.enumerate()) - earlier_threads
            if last_save_step[0] == recorder.step
            else ()
        ):
            target_module = getattr(vars(thread).get("_target"), "__module__", "") or ""
            if not (thread.daemon or target_module.startswith("concurrent")):
                thread.join(max(0, deadline - monotonic()))
        for future in futures:
            with suppress(Exception):
                future.result(max(0, deadline - monotonic()))

    sys.addaudithook(audit)
    recorder.finalizers.append(wait_for_asynchronous_saves)
    native_io.observe_paths(native_io.WRITERS, record_save)
