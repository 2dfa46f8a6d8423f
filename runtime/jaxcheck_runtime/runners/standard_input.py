"""Give every run the same standard input, and read the user's only as far as a run does."""

import fcntl
import os
import select
import socket
import stat
import sys
import tempfile
import termios
import threading
from contextlib import suppress

from jaxcheck_runtime.sandbox import linux

MAX_SPOOL_BYTES = 1 << 30
_CHUNK_BYTES, _POLL_SECONDS = 1 << 16, 0.05


class InputSpool:
    """What has been read from this process's standard input. One instance serves all checks."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile() if _get_input_mode() else None  # noqa: SIM115
        self._size = 0
        self._lock = threading.Lock()
        self.error: OSError | None = None

    def open(self) -> int:
        """A new descriptor that reads the input from its start."""
        if not self._file:
            return os.open(os.devnull, os.O_RDONLY)
        if stat.S_ISREG(_get_input_mode()) and sys.platform == "linux":
            with suppress(PermissionError):
                descriptor = os.open("/proc/self/fd/0", os.O_RDONLY)
                os.lseek(descriptor, os.lseek(0, 0, os.SEEK_CUR), os.SEEK_SET)
                return descriptor
        reader, writer = os.pipe()
        threading.Thread(target=self._feed, args=(writer,), daemon=True).start()
        return reader

    def _feed(self, writer: int) -> None:
        try:
            offset = self._offer_without_consuming(writer)
            while chunk := self._read(offset, writer):
                offset += os.write(writer, chunk)
        except BrokenPipeError:
            pass  # the run has ended
        except OSError as error:
            self.error = error
        finally:
            os.close(writer)

    def _offer_without_consuming(self, writer: int) -> int:
        """Leave a pipe's content to the next command, unless the script reads some of it."""
        byte_count = 0
        can_peek = stat.S_ISFIFO(_get_input_mode()) or stat.S_ISSOCK(_get_input_mode())
        while can_peek and sys.platform == "linux":
            _check_reader(writer, 0)
            with self._lock:
                if self._size:
                    return 0
                if select.select([0], [], [], _POLL_SECONDS)[0]:
                    byte_count = _peek_into(writer)
                    break
        while byte_count and _count_unread_bytes(writer) == byte_count:
            _check_reader(writer, _POLL_SECONDS)
        return byte_count

    def _read(self, offset: int, writer: int) -> bytes:
        assert self._file
        while offset >= self._size:
            _check_reader(writer, 0)
            with self._lock:
                if offset >= self._size and select.select([0], [], [], _POLL_SECONDS)[0]:
                    if self._size >= MAX_SPOOL_BYTES:
                        raise OSError(f"more than {MAX_SPOOL_BYTES >> 20} MiB was read")
                    if not (chunk := os.read(0, _CHUNK_BYTES)):
                        return b""
                    self._file.write(chunk)
                    self._file.flush()
                    self._size += len(chunk)
        return os.pread(self._file.fileno(), _CHUNK_BYTES, offset)


def _get_input_mode() -> int:
    """0 if standard input is closed, or is a device such as a terminal."""
    with suppress(OSError):
        return 0 if stat.S_ISCHR(mode := os.fstat(0).st_mode) else mode
    return 0


def _peek_into(writer: int) -> int:
    if stat.S_ISFIFO(_get_input_mode()):
        return linux.call_libc("tee", 0, writer, _CHUNK_BYTES, 0)
    with socket.socket(fileno=os.dup(0)) as input_socket:
        return os.write(writer, input_socket.recv(select.PIPE_BUF, socket.MSG_PEEK))


def _check_reader(writer: int, timeout_seconds: float) -> None:
    """Raise BrokenPipeError if the pipe loses its last reader within the timeout."""
    poller = select.poll()
    poller.register(writer, select.POLLERR)
    if poller.poll(1000 * timeout_seconds):
        raise BrokenPipeError


def _count_unread_bytes(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
