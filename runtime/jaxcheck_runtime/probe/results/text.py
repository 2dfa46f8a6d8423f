"""Record the numbers in each line that the user's code writes to a text stream or file."""

import io
import re
import sys
import threading
from types import FrameType
from typing import Any
from zlib import crc32

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.patching import set_on_builtin_type
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.results.numbers import extract_numbers
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import Role

# Library functions that write what they are given. Others write progress bars and their own logs.
_WRITER = re.compile(
    r"p?print|write|echo|secho|log|debug|info|success|warning|error|exception"
    r"|(safe_)?dump|save|savetxt|to_(csv|json)|(log|save)_metrics"
)
_MAX_EXCERPT_LENGTH = 160


def install(recorder: Recorder) -> None:
    lines = _LineBuffer(recorder)
    recorder.before_exit.append(lines.flush)
    record = recorder.abort_on_error(lines.record)
    original = vars(io.TextIOWrapper)["write"]

    # `print`, `logging`, `json` and `csv` all look this method up, also from C.
    def write(stream: io.TextIOWrapper, text: str, /) -> Any:
        length = original(stream, text)
        if not recorder.has_ended:
            record(id(stream), text, sys._getframe().f_back)
        return length

    set_on_builtin_type(io.TextIOWrapper, "write", write)


class _LineBuffer(threading.local):
    """Joins the pieces in which `print` and `json.dump` write one line."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._origin: tuple[int, SourceLocation] | None = None  # the stream's id, and the writer
        self._pieces: list[str] = []

    def record(self, stream_id: int, text: str, frame: FrameType | None) -> None:
        library_functions = []
        while frame and call_stack.is_library(path := frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>":
                return
            if frame.f_code.co_name == "emit" and frame.f_globals.get("__name__") == "logging":
                # The formatter adds times, process ids and thread ids.
                text = f"{getattr(frame.f_locals.get('record'), 'message', '')}\n"
            if not call_stack.is_stdlib_or_jaxcheck(path):
                library_functions.append(frame.f_code.co_name)
            frame = frame.f_back
        # The outermost function may be a decorator's wrapper.
        if not frame or (
            library_functions and not any(map(_WRITER.fullmatch, library_functions[-2:]))
        ):
            return
        if error := sys.exc_info()[1]:
            self._recorder.record_caught_error(error)
        if not self._recorder.records_results:
            return
        origin = stream_id, call_stack.get_frame_location(frame)
        if origin != self._origin:
            self.flush()
            self._origin = origin
        self._pieces.append(text)
        if "\n" in text or "\r" in text:
            self.flush()

    def flush(self) -> None:
        text, self._pieces = "".join(self._pieces), []
        for line in text.splitlines():
            if self._origin and (numbers := extract_numbers(line, self._recorder.has_read_clock)):
                digest = f"{crc32(' '.join(numbers).encode()):x}"
                excerpt = line.strip()[:_MAX_EXCERPT_LENGTH]
                self._recorder.add_result(Role.PRINTED, self._origin[1], digest, excerpt)
