"""Record where the script reads a file that an earlier run left, such as a cache."""

import os
import stat
import sys
from contextlib import suppress
from time import time
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state import native_io
from jaxcheck_runtime.protocol.run_config import COMPILATION_CACHE


def install(recorder: Recorder) -> None:
    if not recorder.run_config.new_files_since:
        return
    start_time, seen_paths = time(), set[str]()

    def record_read(path: object, may_be_directory: bool) -> None:
        name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""
        if (
            name in seen_paths
            or COMPILATION_CACHE in name
            or name.endswith((".pyc", ".lock"))
            or name.startswith(("/proc/", "/sys/"))
        ):
            return
        with suppress(OSError, ValueError):
            status = os.stat(name)  # noqa: PTH116
            is_new = recorder.run_config.new_files_since <= status.st_mtime <= start_time
            is_data = is_new and (may_be_directory or stat.S_ISREG(status.st_mode))
            if is_data and (location := call_stack.find_user_location()):
                seen_paths.add(name)
                for action in recorder.on_file_read:
                    action()
                recorder.emit_event(
                    "file-read", call_stack.get_real_path(name), location, recorder.step
                )

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
            record_read(arguments[0], may_be_directory=False)

    sys.addaudithook(audit)
    native_io.observe_paths(
        native_io.READERS, lambda path: record_read(path, may_be_directory=True)
    )
