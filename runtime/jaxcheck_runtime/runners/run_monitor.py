"""Follow the event logs of a run in progress, and decide when the run is stopped."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from jaxcheck_runtime.protocol import event_log
from jaxcheck_runtime.protocol.event_log import ProcessId, StepLog
from jaxcheck_runtime.protocol.run_config import RunConfig

STALL_SECONDS = 600
_SIBLING_SECONDS, _REMOTE_SECONDS = 30, 5
_MIN_GRACE_SECONDS = 3.0  # between a stop request and the kill


class RunMonitor:
    def __init__(self, directory: Path, timeout: float | None, run_config: RunConfig) -> None:
        self._directory, self._timeout = directory, timeout
        self._max_seconds = run_config.max_seconds
        self._limits_first_step = run_config.limit_first_step
        self._is_preempted = bool(run_config.preempt_from_step)
        self._started = self._last_progress = self._last_poll = time.monotonic()
        self._processes: dict[str, set[ProcessId]] = {}  # those that have a file, by its suffix
        self._step_logs: dict[ProcessId, StepLog] = {}
        self._work_seconds = self._max_step_seconds = 0.0
        self._stop_time: float | None = None

    @property
    def step_count(self) -> int:
        return max(map(len, self._step_logs.values()), default=0)

    def poll(self) -> bool:
        """Read new steps, and return whether the run's processes can now be killed."""
        names = [path.name for path in self._directory.iterdir()]
        if event_log.RESOURCE_CONFLICT in names or event_log.PROBE_FAILED in names:
            return True
        self._processes = defaultdict(set)
        for stem, _, suffix in (name.partition(".") for name in names):
            if suffix in ("events", "steps", "done"):
                self._processes[suffix].add(ProcessId.parse(stem))
        now = time.monotonic()
        self._read_steps(now)
        # Start-up is no work: neither the first stage's, nor that of a later one.
        if any(map(_is_alive, self._step_logs)) or (
            event_log.COMPUTING in names and not self._step_logs
        ):
            self._work_seconds += now - self._last_poll
        self._last_poll = now
        if self._max_seconds and self._work_seconds > self._max_seconds:
            self.request_stop()
        if self._is_preempted and 0 < len(self._processes["done"]) < len(self._step_logs):
            self.request_stop()  # only the rank that saved has halted by itself
        if self._stop_time is None:
            return self._have_all_ranks_halted(idle_seconds=now - self._last_progress)
        # A script that has taken no step may still be preparing to train, so only it can halt.
        grace_seconds = max(_MIN_GRACE_SECONDS, 2 * self._max_step_seconds)
        may_kill = bool(self._step_logs) or self._limits_first_step
        is_overdue = may_kill and now - self._stop_time > grace_seconds
        return is_overdue or self._have_all_ranks_halted(idle_seconds=_SIBLING_SECONDS)

    def limit_work(self, seconds: float) -> None:
        self._max_seconds = min(self._max_seconds or seconds, seconds)

    def request_stop(self) -> None:
        """Ask each process to halt at the end of its step, so that it can complete its log."""
        if self._stop_time is None:
            self._stop_time = time.monotonic()
            (self._directory / event_log.STOP_REQUESTED).touch()

    def withdraw_stop(self) -> None:
        self._stop_time = None
        (self._directory / event_log.STOP_REQUESTED).unlink(missing_ok=True)

    def get_step_logs(self) -> dict[tuple[int, int], StepLog]:
        """By process key. An older sibling that has yet to train would change the key."""
        settled, unsettled_depths = [], set()
        for process in event_log.sort_by_creation(self._processes.get("events", ())):
            if process in self._step_logs and process.depth not in unsettled_depths:
                settled.append(process)
            elif _is_alive(process):
                unsettled_depths.add(process.depth)
        keys = event_log.assign_process_keys(settled)
        return {key: self._step_logs[process] for process, key in keys.items()}

    def get_timeout_message(self) -> str | None:
        now = time.monotonic()
        if self._timeout and now - self._started > self._timeout:
            return f"the script timed out after {self._timeout:g} s"
        if not self._timeout and now - self._last_progress > STALL_SECONDS:
            return f"the script timed out: no step in {STALL_SECONDS} s (see --timeout)"
        return None

    def _read_steps(self, now: float) -> None:
        if any([log.refresh() for log in self._step_logs.values()]):  # noqa: C419
            self._max_step_seconds = max(self._max_step_seconds, now - self._last_progress)
            self._last_progress = now
        for process in self._processes["steps"] - self._step_logs.keys():
            if not self._step_logs:  # all that came before the first step was start-up
                self._work_seconds = 0.0
                self.withdraw_stop()
            self._step_logs[process] = StepLog(self._directory / f"{process.stem}.steps")
            self._last_progress = now

    def _have_all_ranks_halted(self, idle_seconds: float) -> bool:
        halted = self._processes["done"]
        sizes = [(self._directory / f"{process.stem}.done").read_text() for process in halted]
        if not sizes or not all(sizes):
            return False
        world_size = max(map(int, sizes))
        if world_size == len(halted):
            return True
        if world_size > len(halted) and idle_seconds < _REMOTE_SECONDS:
            return False  # ranks on other machines may still be receiving from these
        # Other ranks have the same parent, and may not have taken their first step yet.
        parent_pids = {process.parent_pid for process in halted}
        halted_pids = {process.pid for process in halted}  # `exec` leaves two logs for one pid
        return not any(
            process.pid not in halted_pids
            and (
                process in self._step_logs
                or (process.parent_pid in parent_pids and idle_seconds < _SIBLING_SECONDS)
            )
            and _is_alive(process)
            for process in self._processes["events"]
        )


def _is_alive(process: ProcessId) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(process.pid, 0)
        return True
    return False
