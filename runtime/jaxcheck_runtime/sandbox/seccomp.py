"""Suspend each system call that writes to a path, until the supervisor has seen that path.

This is how writes by native code and by other programs are copied up or reported.
"""

import ctypes
import errno
import fcntl
import functools
import os
import re
import select
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from jaxcheck_runtime.sandbox import linux
from jaxcheck_runtime.sandbox.base import Operation


class _PathArgument(NamedTuple):
    """Indices of a system call's arguments."""

    directory_index: int | None
    path_index: int | None
    operation: Operation | None  # None if the next argument holds the flags of `open`


def _by_path(operation: Operation | None, index: int = 0) -> list[_PathArgument]:
    return [_PathArgument(None, index, operation)]


def _by_directory(operation: Operation | None, index: int = 0) -> list[_PathArgument]:
    return [_PathArgument(index, index + 1, operation)]


_CREATE, _METADATA = Operation.CREATE, Operation.SET_METADATA
_UNLINK, _REPLACE = Operation.UNLINK, Operation.REPLACE
# The arguments, then the numbers on x86-64 and on AArch64.
_SYSTEM_CALLS: list[tuple[list[_PathArgument], list[int], list[int]]] = [
    (_by_path(None), [2], []),  # open
    (_by_directory(None), [257], [56]),  # openat
    (_by_path(Operation.OVERWRITE), [85], []),  # creat
    (_by_path(Operation.EDIT), [76], [45]),  # truncate
    (_by_path(Operation.ENTER), [80], [49]),  # chdir
    (_by_path(_CREATE), [83, 133], []),  # mkdir, mknod
    (_by_directory(_CREATE), [258, 259], [34, 33]),  # mkdirat, mknodat
    (_by_path(Operation.REMOVE_DIRECTORY), [84], []),  # rmdir
    (_by_path(_UNLINK), [87], []),  # unlink
    (_by_directory(_UNLINK), [263], [35]),  # unlinkat
    (_by_path(_UNLINK) + _by_path(_REPLACE, 1), [82], []),  # rename
    (_by_directory(_UNLINK) + _by_directory(_REPLACE, 2), [264, 316], [38, 276]),  # renameat(2)
    (_by_path(_METADATA) + _by_path(_CREATE, 1), [86], []),  # link
    (_by_directory(_METADATA) + _by_directory(_CREATE, 2), [265], [37]),  # linkat
    (_by_path(_CREATE, 1), [88], []),  # symlink
    (_by_directory(_CREATE, 1), [266], [36]),  # symlinkat
    # chmod, (l)chown, utime(s), (l)setxattr, (l)removexattr
    (_by_path(_METADATA), [90, 92, 94, 132, 235, 188, 189, 197, 198], [5, 6, 14, 15]),
    # fchmodat(2), fchownat, utimensat, setxattrat, removexattrat, futimesat
    (_by_directory(_METADATA), [268, 452, 260, 280, 463, 466, 261], [53, 452, 54, 88, 463, 466]),
    # fchmod, fchown, fsetxattr, fremovexattr
    ([_PathArgument(0, None, _METADATA)], [91, 93, 190, 199], [52, 55, 7, 16]),
]
# The column in `_SYSTEM_CALLS`, AUDIT_ARCH_*, and the number of `seccomp`.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AT_FDCWD, _PATH_MAX = -100, 4096
_BPF_LOAD, _BPF_JUMP_IF_EQUAL, _BPF_JUMP_IF_SET, _BPF_RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_RETURN_ALLOW, _RETURN_NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_MODE_FILTER, _FLAG_SPEC_ALLOW, _FLAG_NEW_LISTENER, _FLAG_WAIT_KILLABLE = 1, 4, 8, 32
_IOCTL_RECEIVE, _IOCTL_SEND, _RESPONSE_CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_OWN_DESCRIPTORS = re.compile(r"^/(?:proc/(?:thread-)?self/|dev/(?=fd/))")
_STANDARD_STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr")


@functools.cache
def _get_system_calls() -> dict[int, list[_PathArgument]]:
    column = _ARCHITECTURES[os.uname().machine][0]
    return {number: paths for paths, *numbers in _SYSTEM_CALLS for number in numbers[column]}


def install_listener() -> int:
    """Filter this process and its descendants, and return the descriptor that notifies."""
    if (machine := os.uname().machine) not in _ARCHITECTURES:
        raise OSError(f"the system call numbers of {machine} are not known")
    _, architecture, seccomp_number = _ARCHITECTURES[machine]
    allow, notify = (_BPF_RETURN, 0, 0, _RETURN_ALLOW), (_BPF_RETURN, 0, 0, _RETURN_NOTIFY)
    program = [(_BPF_LOAD, 0, 0, _ARCHITECTURE_OFFSET), (_BPF_JUMP_IF_EQUAL, 1, 0, architecture)]
    program += [allow, (_BPF_LOAD, 0, 0, _NUMBER_OFFSET)]
    for number, ((_, path_index, operation), *_) in _get_system_calls().items():
        body = [notify]
        if operation is None and path_index is not None:
            load_flags = (_BPF_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * (path_index + 1))
            body = [load_flags, (_BPF_JUMP_IF_SET, 0, 1, _WRITE_FLAGS), notify, allow]
        program += [(_BPF_JUMP_IF_EQUAL, 0, len(body), number), *body]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    linux.set_process_option(linux.PR_SET_NO_NEW_PRIVS, 1)
    flags = _FLAG_NEW_LISTENER | _FLAG_SPEC_ALLOW
    with suppress(OSError):  # since Linux 5.19, a signal need not interrupt a suspended call
        return linux.call_libc(
            "syscall", seccomp_number, _SET_MODE_FILTER, flags | _FLAG_WAIT_KILLABLE, header
        )
    return linux.call_libc("syscall", seccomp_number, _SET_MODE_FILTER, flags, header)


def answer_notification(listener: int, allow_operation: Callable[[str, Operation], bool]) -> bool:
    """Return False if no process is left that could send another notification."""
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    if not (events := dict(poller.poll(0)).get(listener, 0)) & select.POLLIN:
        return not events
    buffer = bytearray(_NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _IOCTL_RECEIVE, buffer)
    except (FileNotFoundError, InterruptedError):
        return True  # the caller was killed, or either process got a signal
    identifier, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(buffer)
    is_allowed = True
    for path_argument in _get_system_calls()[number]:
        operation = path_argument.operation or Operation.from_open_flags(
            arguments[(path_argument.path_index or 0) + 1]
        )
        # If the path cannot be read, the kernel's own rules still apply.
        if path := _read_path(pid, arguments, path_argument):
            is_allowed &= allow_operation(path, operation)
    error, flags = (0, _RESPONSE_CONTINUE) if is_allowed else (-errno.EACCES, 0)
    with suppress(FileNotFoundError):
        fcntl.ioctl(listener, _IOCTL_SEND, _RESPONSE.pack(identifier, 0, error, flags))
    return True


def _read_path(pid: int, arguments: list[int], path_argument: _PathArgument) -> str | None:
    """An absolute path that means to the supervisor what the argument means to process `pid`."""
    directory_index, path_index, _ = path_argument
    try:
        path = ""
        if path_index is not None and arguments[path_index]:
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                content = os.pread(memory.fileno(), _PATH_MAX, arguments[path_index])
            path = os.fsdecode(content.partition(b"\0")[0])
        if path in _STANDARD_STREAMS:
            path = f"/dev/fd/{_STANDARD_STREAMS.index(path)}"
        if path.startswith("/"):
            return _OWN_DESCRIPTORS.sub(f"/proc/{pid}/", path)
        descriptor = _AT_FDCWD
        if directory_index is not None:
            descriptor = ctypes.c_int(arguments[directory_index]).value
        base = os.readlink(
            f"/proc/{pid}/{'cwd' if descriptor == _AT_FDCWD else f'fd/{descriptor}'}"
        )
    except (OSError, OverflowError):
        return None
    return (f"{base}/{path}" if path else base) if base.startswith("/") else None
