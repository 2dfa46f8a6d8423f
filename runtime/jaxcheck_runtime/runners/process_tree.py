"""Inspect and kill the descendants of a supervisor."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_KILL_TIMEOUT_SECONDS = 10
_FRAMEWORK_LIBRARIES = (b"/libtorch_python.so", b"/jaxlib/")


def kill_descendants(process_group: int) -> None:
    """Launchers put their workers in sessions of their own, so the group is not enough."""
    deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
    descendants = _find_descendants(set())
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process_group, signal.SIGKILL)
    while descendants and time.monotonic() < deadline:
        for pid in descendants:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)
        reap_children()
        descendants = _find_descendants(set())


def reap_children() -> dict[int, int]:
    """The exit codes of the children that have exited, by pid."""
    exit_codes = {}
    with suppress(ChildProcessError):
        while (result := os.waitpid(-1, os.WNOHANG))[0]:
            exit_codes[result[0]] = os.waitstatus_to_exitcode(result[1])
    return exit_codes


def find_unprobed_commands(event_directory: str, unrelated_pids: set[int]) -> set[str]:
    """The command lines of descendants that have loaded torch or JAX, but have no event log.

    `unrelated_pids` grows, so that the next call skips the machine's other processes.
    """
    commands = set()
    for pid, parent_pid in (
        _find_descendants(unrelated_pids).items() if sys.platform == "linux" else ()
    ):
        with suppress(OSError):
            if any(name.split("-")[1:2] == [str(pid)] for name in os.listdir(event_directory)):
                continue
            # Between `fork` and `exec`, a child has the command line and libraries of its parent.
            command = _read_process_file(pid, "cmdline")
            if command and command != _read_process_file(parent_pid, "cmdline"):
                maps = _read_process_file(pid, "maps")
                if any(library in maps for library in _FRAMEWORK_LIBRARIES):
                    commands.add(os.fsdecode(command.replace(b"\0", b" ").strip()))
    return commands


def _read_process_file(pid: int, name: str) -> bytes:
    return Path(f"/proc/{pid}/{name}").read_bytes()


def _find_descendants(unrelated_pids: set[int]) -> dict[int, int]:
    """The parent of each descendant."""
    parents = _read_parents(unrelated_pids)
    pids = [os.getpid()]
    for ancestor in pids:
        pids += [pid for pid, parent_pid in parents.items() if parent_pid == ancestor]
    unrelated_pids.update(parents.keys() - pids)
    return {pid: parents[pid] for pid in pids[1:]}


def _read_parents(skipped_pids: set[int]) -> dict[int, int]:
    if sys.platform == "linux":
        parents = {}
        for pid in set(map(int, filter(str.isdigit, os.listdir("/proc")))) - skipped_pids:
            with suppress(OSError, IndexError):
                parents[pid] = int(_read_process_file(pid, "stat").rpartition(b")")[2].split()[1])
        return parents
    import subprocess

    with subprocess.Popen(["ps", "-A", "-o", "pid=", "-o", "ppid="], stdout=subprocess.PIPE) as ps:
        rows = map(bytes.split, ps.communicate()[0].splitlines())
    return {int(pid): int(parent_pid) for pid, parent_pid in rows if int(pid) != ps.pid}
