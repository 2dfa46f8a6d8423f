"""Say why a script failed, from its exit status and the end of its output."""

import os
import re
import shlex
import signal
from collections.abc import Sequence

from jaxcheck_runtime.call_stack import get_location_fields, is_library
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import Failure

_FRAME = re.compile(r'^ *File "(.+)", line (\d+)')
_RANK_PREFIX = re.compile(r"^\[rank\d+\]: ", re.MULTILINE)
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")
_MAX_LINE_COUNT, _MAX_LINE_WIDTH = 30, 400


def describe_timeout(message: str, output: str) -> Failure:
    printed, _, stacks = _strip_escapes(output).partition("Fatal Python error: Aborted")
    # faulthandler lists the main thread last.
    return _create_failure(
        message, _find_user_frame(stacks.split("most recent call first")[-1]), printed
    )


def describe_crash(status: int, output: str) -> Failure:
    output = _strip_escapes(output)
    if status < 0:
        names = {member.value: member.name for member in signal.Signals}
        message = f"the script was killed by {names.get(-status, f'signal {-status}')}"
        stack = output.partition("Fatal Python error")[2].split("Current thread")[-1]
        return _create_failure(message, _find_user_frame(stack), output)
    errors = _parse_tracebacks(_RANK_PREFIX.sub("", output))
    # A launcher ends with a traceback of its own, which passes through none of the user's code.
    in_user_code = [error for error in errors if error[1]]
    message, location = (
        in_user_code or errors or [(f"the script ended with status {status}", None)]
    )[-1]
    if message.startswith("EOFError"):
        message += " (a checked script cannot read the terminal; pipe its input in)"
    return _create_failure(message, location, output)


def describe_blocked_writes(paths: Sequence[str]) -> str:
    others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return (
        f"a write to {paths[0]}{others} could not be redirected on this machine, and was blocked\n"
        "give the script that path as an argument, or one relative to the working directory,\n"
        f"or let it really write there with --writable {shlex.quote(os.path.dirname(paths[0]))}"
    )


def describe_unprobed_process(command: str) -> str:
    return (
        f"a process loaded torch or JAX without the probe: {command[:_MAX_LINE_WIDTH]}\n"
        "start it without -I, -E or -S, and extend PYTHONPATH instead of replacing it"
    )


def _parse_tracebacks(output: str) -> list[tuple[str, SourceLocation | None]]:
    errors, frames = [], []
    for line in output.splitlines():
        if _FRAME.match(line):
            frames.append(line)
        elif frames and line[:1].strip():
            errors.append((line, _find_user_frame("\n".join(reversed(frames)))))
            frames = []
    return errors


def _find_user_frame(stack: str) -> SourceLocation | None:
    frames = filter(None, map(_FRAME.match, stack.splitlines()))
    return next((SourceLocation(at[1], int(at[2])) for at in frames if not is_library(at[1])), None)


def _strip_escapes(output: str) -> str:
    """Progress bars redraw a line, and colours must not leak into our report."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return _ESCAPES.sub("", "\n".join(lines)).expandtabs(4)


def _create_failure(message: str, location: SourceLocation | None, output: str) -> Failure:
    lines = output.partition("\nExtension modules:")[0].rstrip().splitlines()
    shown = "\n".join(
        line[:_MAX_LINE_WIDTH] for line in _remove_probe_frames(lines)[-_MAX_LINE_COUNT:]
    )
    return Failure(message[:_MAX_LINE_WIDTH], *get_location_fields(location), output=shown)


def _remove_probe_frames(lines: list[str]) -> list[str]:
    kept, is_probe_frame = [], False
    for line in lines:
        if frame := _FRAME.match(line):
            is_probe_frame = "/jaxcheck_runtime/" in frame[1]
        elif not line.startswith("    "):
            is_probe_frame = False
        if not is_probe_frame:
            kept.append(line)
    return kept
