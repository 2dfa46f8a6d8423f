"""The controller's handle on one run."""

import json
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from jaxcheck_runtime.paths import strip_symlink_trees
from jaxcheck_runtime.protocol import event_log
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RunFlag, Trace
from jaxcheck_runtime.runners import failures, supervisor
from jaxcheck_runtime.runners.cleanup import remove_tree
from jaxcheck_runtime.runners.run_monitor import RunMonitor


class RunError(Exception):
    """A run could not be made, through no fault of the script."""


class Run:
    """Leaving the `with` block kills the run and, unless `keeps_files`, removes its directory."""

    def __init__(
        self,
        directory: Path,
        run_config: RunConfig,
        monitor: RunMonitor,
        channel: socket.socket,
        process: subprocess.Popen[bytes] | None,
    ) -> None:
        """`process` is the supervisor, or None if a fork server started it."""
        self.directory, self.monitor = directory, monitor
        self._run_config, self._channel, self._process = run_config, channel, process
        self._event_directory = Path(run_config.directory)
        self._is_stopping = False
        self._timeout = ""
        self.is_forked, self.keeps_files = process is None, False
        # Set by `trace`.
        self.backend, self.is_blocked, self.has_failed = "", False, True
        self.library_imports: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._channel, suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
            while self._channel.recv(1 << 16):
                pass
        if self._process:
            self._process.wait()
        if not self.keeps_files:
            remove_tree(str(self.directory))

    def fileno(self) -> int:
        """Becomes readable when the run has ended."""
        return self._channel.fileno()

    def supervise(self) -> None:
        """Stop the run if it has done enough, or has taken too long."""
        if self._is_stopping:
            return
        if self.monitor.poll():
            self.stop()
        elif timeout_message := self.monitor.get_timeout_message():
            self._timeout = timeout_message
            self.stop(supervisor.SHOW_STACK)

    def request_abort(self) -> None:
        (self._event_directory / event_log.RESOURCE_CONFLICT).touch()

    def stop(self, request: bytes = supervisor.STOP) -> None:
        self._is_stopping = True
        with suppress(ConnectionError):
            self._channel.send(request)

    def trace(self) -> Trace:
        if not (response := self._read_response()):
            return Trace(probe_error="the fork server exited")
        self.backend, self.is_blocked = response.backend, bool(response.blocked_writes)
        if not self._is_stopping:  # the script ended before it saw any request to stop
            self.monitor.withdraw_stop()
        trace = event_log.read_trace(self._event_directory)
        trace.has_results = self._run_config.record_results
        output = strip_symlink_trees(response.output)
        if self._timeout:
            trace.failure = failures.describe_timeout(self._timeout, output)
            trace.flags.add(RunFlag.TIMED_OUT)
        elif response.exit_code:
            trace.failure = failures.describe_crash(response.exit_code, output)
        if response.blocked_writes:
            trace.probe_error = failures.describe_blocked_writes(response.blocked_writes)
        elif response.unprobed_commands:
            trace.probe_error = failures.describe_unprobed_process(response.unprobed_commands[0])
        self.has_failed = bool(trace.failure or trace.probe_error)
        with suppress(FileNotFoundError, ValueError):
            lines = (self._event_directory / event_log.LIBRARY_IMPORTS).read_bytes().splitlines()
            self.library_imports = list(map(json.loads, lines))
        return trace

    def _read_response(self) -> supervisor.Response | None:
        line = b""
        with suppress(ConnectionError), self._channel.makefile("rb") as file:
            line = file.readline()
        if not line.endswith(b"\n"):
            if self.is_forked:
                return None
            raise RunError("the supervisor of a run exited unexpectedly")
        response = supervisor.Response(*json.loads(line))
        temporary_directory = self.directory.parents[1]
        error_link = self._event_directory / event_log.WRITE_FAILED
        if response.disk_error or error_link.is_symlink():
            cause = response.disk_error or error_link.readlink()
            raise RunError(
                f"cannot write to the temporary directory {temporary_directory}: {cause}. It holds"
                " all that a run writes; free some space, or set TMPDIR to another directory"
            )
        if not response.backend and self.is_forked:
            return None
        if not response.backend:
            raise RunError(
                "nothing here can keep the script from changing your files, so it was not started"
                f" ({'; '.join(response.sandbox_errors)}). --allow-unsandboxed runs it anyway"
            )
        return response
