"""A process that starts one run in a sandbox, and kills it even if jaxcheck itself is killed.

Its standard input is the script's, and its standard output is a socket to the controller. It reads
a request from that socket as a line of JSON. Any further byte, or the end of the input, stops the
run. It then writes a response as a line of JSON, and exits.
"""

import errno
import io
import json
import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

from jaxcheck_runtime.runners import process_tree
from jaxcheck_runtime.sandbox import linux, seccomp
from jaxcheck_runtime.sandbox.base import FILES_NAMES, Launch, Sandbox
from jaxcheck_runtime.sandbox.download_caches import publish_downloads
from jaxcheck_runtime.sandbox.selection import create_sandbox

STOP, SHOW_STACK = b"s", b"w"
CHANNEL = 1
_MAX_OUTPUT_BYTES = 32_000
_POLL_SECONDS, _SCAN_SECONDS, _STACK_DUMP_SECONDS = 0.1, 0.2, 2
_MIN_FREE_BYTES = 256 << 10
_TERMINATION_SIGNALS = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT}
_READY = b"ready"


class Request(NamedTuple):
    launch: Launch
    backends: list[str]  # the first that works is used
    directory: str
    event_directory: str
    roots: list[str]
    writable: list[str]
    publishes_downloads: bool
    initial_directory: str  # of a run whose files this one starts from, or empty
    replaced_files: dict[str, str | None]  # see `Sandbox.replace_files`

    @classmethod
    def from_fields(cls, fields: list[Any]) -> "Request":
        return cls(Launch(*fields[0]), *fields[1:])


class Response(NamedTuple):
    backend: str = ""  # empty if none works
    sandbox_errors: tuple[str, ...] = ()
    exit_code: int | None = None  # None if the run was stopped
    output: str = ""
    blocked_writes: tuple[str, ...] = ()
    unprobed_commands: tuple[str, ...] = ()
    disk_error: str = ""


def main() -> None:
    launch = supervise()
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(signal_number, signal.SIG_DFL)
    try:
        os.execvpe(launch.command[0], list(launch.command), launch.environment)
    except OSError as error:
        print(f"{launch.command[0]}: {error.strerror}", flush=True)
        os._exit(127)


def supervise() -> Launch:
    """Serve one request and exit. Returns only in the sandboxed child, which runs the script."""
    # Unbuffered, or `select` would miss a byte that was read ahead.
    if not (line := io.FileIO(CHANNEL, closefd=False).readline()).endswith(b"\n"):
        os._exit(0)
    request = Request.from_fields(json.loads(line))
    # Only the controller ends a run, so that `pkill jaxcheck` leaves no process behind.
    signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINATION_SIGNALS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        linux.set_process_option(linux.PR_SET_CHILD_SUBREAPER, 1)
    response = Response()
    for backend in request.backends:
        sandbox = create_sandbox(backend, request.directory, request.roots, request.writable)
        try:
            copy_initial_files(request)
            launch = sandbox.prepare(request.launch)
            if not (script := _fork_into_sandbox(sandbox, launch.cwd, request.replaced_files)):
                return launch
        except OSError as error:
            errors = (*response.sandbox_errors, f"{backend}: {error}")
            response = Response(
                sandbox_errors=errors, disk_error=_get_disk_error(request.directory)
            )
        else:
            response = script.wait(request)._replace(backend=backend)
            break
    with suppress(ConnectionError), open(CHANNEL, "w") as channel:
        print(json.dumps(response), file=channel)
    os._exit(0)


def copy_initial_files(request: Request) -> None:
    """`cp` keeps the device nodes and extended attributes that record an overlay's deletions."""
    for path in (f"{request.initial_directory}/{name}" for name in FILES_NAMES):
        if request.initial_directory and os.path.lexists(path):
            pid = os.posix_spawnp("cp", ["cp", "-a", path, request.directory], os.environ)
            if os.waitpid(pid, 0)[1]:
                raise OSError(f"cannot copy {path}")


def _fork_into_sandbox(
    sandbox: Sandbox, cwd: str, replaced_files: dict[str, str | None]
) -> "_Script | None":
    """Returns None in the child."""
    parent_socket, child_socket = socket.socketpair()
    output_reader, output_writer = os.pipe()
    with parent_socket, child_socket:
        if (pid := os.fork()) == 0:
            try:
                os.setpgid(0, 0)
                os.dup2(output_writer, 1)
                os.dup2(output_writer, 2)
                sandbox.enter()
                if replaced_files:
                    sandbox.replace_files(replaced_files)
                listener = sandbox.install_listener()
                listeners = [] if listener is None else [listener]
                socket.send_fds(child_socket, [_READY], listeners)
            except BaseException as error:
                child_socket.send(str(error).encode(errors="replace"))
                os._exit(1)
            for descriptor in (output_reader, output_writer, *listeners):
                os.close(descriptor)
            if sys.platform == "linux":
                linux.set_process_option(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _TERMINATION_SIGNALS)
            try:
                os.chdir(cwd)
            except OSError as error:
                print(f"cannot enter {cwd}: {error.strerror}", flush=True)
                os._exit(127)
            return None
        child_socket.close()
        os.close(output_writer)
        message, listeners, _, _ = socket.recv_fds(parent_socket, 1 << 12, 1)
    if message != _READY:
        os.close(output_reader)
        os.waitpid(pid, 0)
        raise OSError(message.decode(errors="replace"))
    return _Script(pid, sandbox, output_reader, listeners)


class _Script:
    def __init__(self, pid: int, sandbox: Sandbox, output_pipe: int, listeners: list[int]) -> None:
        self._pid, self._sandbox, self._output_pipe = pid, sandbox, output_pipe
        self._signal_pipe, signal_writer = os.pipe()  # readable once a child has exited
        os.set_blocking(signal_writer, False)
        signal.set_wakeup_fd(signal_writer)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.siginterrupt(signal.SIGCHLD, False)
        self._descriptors = [CHANNEL, output_pipe, self._signal_pipe, *listeners]
        self._output = bytearray()
        self._deadline = float("inf")
        self._is_interrupted = False

    def wait(self, request: Request) -> Response:
        exit_code, unprobed_commands, disk_error = None, set[str](), ""
        unrelated_pids: set[int] = set()
        next_scan = time.monotonic() + _SCAN_SECONDS
        try:
            while exit_code is None and not disk_error and time.monotonic() < self._deadline:
                self._serve_descriptors()
                exit_code = process_tree.reap_children().get(self._pid)
                if _is_nearly_full(request.directory):  # the script may free the space again
                    disk_error = _get_disk_error(request.directory)
                if time.monotonic() > next_scan:
                    unprobed_commands |= process_tree.find_unprobed_commands(
                        request.event_directory, unrelated_pids
                    )
                    next_scan = time.monotonic() + _SCAN_SECONDS
        finally:
            process_tree.kill_descendants(self._pid)
            self._sandbox.clean_up()
        os.set_blocking(self._output_pipe, False)
        with suppress(BlockingIOError):
            while self._read_output():
                pass
        disk_error = disk_error or _get_disk_error(request.directory)
        if request.publishes_downloads and not (self._is_interrupted or disk_error):
            publish_downloads(self._sandbox, request.launch.environment)
        return Response(
            exit_code=exit_code,
            output=self._output.decode(errors="replace"),
            blocked_writes=tuple(sorted(self._sandbox.blocked_writes)),
            unprobed_commands=tuple(sorted(unprobed_commands)),
            disk_error=disk_error,
        )

    def _serve_descriptors(self) -> None:
        for descriptor in select.select(self._descriptors, [], [], _POLL_SECONDS)[0]:
            if descriptor == CHANNEL:
                self._read_stop_request()
                is_open = False
            elif descriptor == self._signal_pipe:
                is_open = bool(os.read(descriptor, 1 << 10))
            elif descriptor == self._output_pipe:
                is_open = self._read_output()
            else:
                is_open = seccomp.answer_notification(descriptor, self._sandbox.allow_operation)
            if not is_open:
                self._descriptors.remove(descriptor)

    def _read_stop_request(self) -> None:
        stop_request = b""
        with suppress(ConnectionError):
            stop_request = os.read(CHANNEL, 1)
        self._deadline, self._is_interrupted = 0, stop_request != STOP
        if stop_request == SHOW_STACK:
            os.kill(self._pid, signal.SIGABRT)  # faulthandler prints where it hangs
            self._deadline = time.monotonic() + _STACK_DUMP_SECONDS

    def _read_output(self) -> bool:
        chunk = os.read(self._output_pipe, 1 << 16)
        self._output += chunk
        del self._output[:-_MAX_OUTPUT_BYTES]
        return bool(chunk)


def _get_disk_error(directory: str) -> str:
    """Only a write shows a quota, or whether the reserved blocks can be used."""
    try:
        with open(f"{directory}/space-test", "wb") as file:
            os.unlink(file.name)
            file.write(bytes(_MIN_FREE_BYTES))
    except OSError as error:
        return str(error.strerror) if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return ""


def _is_nearly_full(directory: str) -> bool:
    status = os.statvfs(directory)
    return status.f_blocks > 0 and status.f_bavail * status.f_frsize < _MIN_FREE_BYTES
