"""Make the runs that checks and experiments ask for, concurrently where that is safe."""

import os
import select
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeVar

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.streaming import StreamingComparator, get_step_logs
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RunFlag, Trace
from jaxcheck_runtime.runners.launcher import Launcher
from jaxcheck_runtime.runners.process import Run
from jaxcheck_runtime.runners.target import RunTarget

# Idle OpenMP threads spin, which starves the other run of the same cores.
_SHARED_CORE_VARIABLES = {"GOMP_SPINCOUNT": "2000", "KMP_BLOCKTIME": "0"}
_MIN_FREE_MEMORY_FRACTION = 0.1
_MIN_WORK_SECONDS = 0.25  # a short script may end although it diverged, which saves a rerun

_Result = TypeVar("_Result")
Progress = Callable[[str], None]


@dataclass
class SubprocessRunner:
    target: RunTarget
    launcher: Launcher = field(default_factory=Launcher)
    progress: Progress = lambda _: None
    outside_writes: set[str] = field(default_factory=set)
    blocked_uploads: set[str] = field(default_factory=set)
    may_overlap: bool = True
    _initial_files: Run | None = None
    _kept_runs: list[Run] | None = None
    _max_run_seconds: float = 0.0

    def run(self, purpose: str, run_config: RunConfig, settings: Mapping[str, str] = {}) -> Trace:
        return self._run_concurrently(purpose, [self.target], [run_config], settings)[0]

    def keep_files(self, start_runs: Callable[[Self], _Result]) -> tuple[_Result, Self]:
        """Also return a runner whose runs each start from the files that the last run left."""
        kept_runs: list[Run] = []
        result = start_runs(replace(self, _kept_runs=kept_runs))
        return result, replace(self, _initial_files=kept_runs[-1])

    def run_twice(
        self,
        purpose: str,
        run_config: RunConfig,
        variants: tuple[int, int] = (0, 1),
        sequential: bool = False,
        second_target: RunTarget | None = None,
    ) -> tuple[Trace, Trace]:
        configs = replace(run_config, variant=variants[0]), replace(run_config, variant=variants[1])
        return self.run_pair(purpose, *configs, sequential, second_target)

    def run_pair(
        self,
        purpose: str,
        run_config: RunConfig,
        perturbed_config: RunConfig,
        sequential: bool = False,
        second_target: RunTarget | None = None,
    ) -> tuple[Trace, Trace]:
        targets, first = [self.target, second_target or self.target], None
        # Runs on an accelerator would compete for its memory.
        if (
            self.may_overlap
            and self.target.is_python
            and not self.target.writable
            and run_config.hide_accelerator
            and not sequential
        ):
            run_configs = [run_config, replace(perturbed_config, abort_on_conflict=True)]
            first, second = self._run_concurrently(purpose, targets, run_configs, {})
            if _ran_without_conflict(first, second):
                return first, second
            self.may_overlap = False
            if first.failure and not second.aborted_on_conflict:
                first = None
        first = first or self.run(purpose, run_config)
        if first.failure or first.probe_error:
            return first, first
        return first, self._run_concurrently(purpose, targets[1:], [perturbed_config], {}, first)[0]

    def _run_concurrently(
        self,
        purpose: str,
        targets: list[RunTarget],
        run_configs: list[RunConfig],
        settings: Mapping[str, str],
        reference: Trace | None = None,
    ) -> list[Trace]:
        started, is_experiment = time.monotonic(), run_configs[0].is_experiment
        strictness = Strictness.EXACT if targets[-1] == self.target else Strictness.REFACTORED
        launched = targets
        if self.target.is_python and not self.target.writable and self._kept_runs is None:
            run_configs = [replace(run_config, discards_files=True) for run_config in run_configs]
        if is_experiment and self._max_run_seconds:  # an override may cause the script to hang
            timeout = 60 + 10 * self._max_run_seconds + (run_configs[0].max_seconds or 0)
            launched = [replace(target, timeout=timeout) for target in targets]
        if len(targets) > 1 or is_experiment:  # a single one can then use a pair's fork server
            shared = {name: os.getenv(name, x) for name, x in _SHARED_CORE_VARIABLES.items()}
            settings = {**shared, **settings}
        with ExitStack() as stack:
            runs = [
                stack.enter_context(
                    self.launcher.start(target, run_config, settings, index, self._initial_files)
                )
                for index, (target, run_config) in enumerate(
                    zip(launched, run_configs, strict=True), bool(reference)
                )
            ]
            active_runs = list(runs)
            comparator = StreamingComparator(strictness)
            stored_logs = [get_step_logs(reference)] if reference else []
            while active_runs:
                self.progress(f"{purpose}: step {active_runs[0].monitor.step_count}")
                if run_configs[0].stop_at_divergence and len(runs) + len(stored_logs) == 2:
                    step_logs = [*stored_logs, *(run.monitor.get_step_logs() for run in runs)]
                    if comparator.advance(*step_logs):
                        for run in active_runs:
                            run.monitor.limit_work(_MIN_WORK_SECONDS)
                if len(active_runs) > 1 and _is_memory_low():
                    active_runs[-1].request_abort()
                for run in active_runs:
                    run.supervise()
                ended = select.select(active_runs, [], [], 0.04)[0]
                active_runs = [run for run in active_runs if run not in ended]
            traces = [run.trace() for run in runs]
            if self._kept_runs is not None:
                runs[-1].keeps_files = True
                self._kept_runs.append(runs[-1])
        if self.launcher.should_repeat(targets, runs):
            return self._run_concurrently(purpose, targets, run_configs, settings, reference)
        if not is_experiment:
            self._max_run_seconds = max(self._max_run_seconds, time.monotonic() - started)
        for trace in traces:
            self.blocked_uploads |= trace.blocked_uploads
            self.outside_writes |= trace.outside_writes
        return traces


def _ran_without_conflict(first: Trace, second: Trace) -> bool:
    if RunFlag.TIMED_OUT in first.flags:
        return True  # a sequential retry would only time out again
    if first.failure and second.failure and first.failure.line:
        return first.failure.line == second.failure.line
    return not (second.aborted_on_conflict or first.failure or second.failure)


def _is_memory_low() -> bool:
    with suppress(OSError, KeyError):
        rows = map(str.split, Path("/proc/meminfo").read_text().splitlines())
        sizes = {row[0]: int(row[1]) for row in rows}
        return sizes["MemAvailable:"] < _MIN_FREE_MEMORY_FRACTION * sizes["MemTotal:"]
    return False
