"""Read what the probed processes of one run write to its directory.

Each process has `STARTED-PID-PARENT-DEPTH.events`, with a line of JSON for each event. It may have
`.steps` and `.results`, with a line for each step or result, and `.done` once it has halted.
"""

import json
import weakref
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from jaxcheck_runtime.protocol.draws import Draw
from jaxcheck_runtime.protocol.overrides import Override
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import (
    CaughtError,
    Entry,
    FileAccess,
    OpRecord,
    RankTrace,
    Result,
    Role,
    RunFlag,
    Save,
    StatementRecord,
    Trace,
)

# Marker files for the whole run.
RESOURCE_CONFLICT = "resource-conflict"
PROBE_LOAD_FAILED = "probe-load-failed"
PROBE_FAILED = "probe-failed"
LIBRARY_IMPORTS = "library-imports"
WRITE_FAILED = "write-failed"  # a symlink to the error message, which takes no disk block
STOP_REQUESTED = "stop-requested"
COMPUTING = "computing"  # a model or a compiled function has been called

_PID_MODULUS = 1 << 22  # Linux's largest pid_max


class ProcessId(NamedTuple):
    start_time: int
    pid: int
    parent_pid: int
    depth: int  # the number of probed ancestors

    @classmethod
    def parse(cls, stem: str) -> "ProcessId":
        return cls(*map(int, stem.split("-")))

    @property
    def stem(self) -> str:
        return "-".join(map(str, self))


def sort_by_creation(processes: Iterable[ProcessId]) -> list[ProcessId]:
    """Interpreters finish starting in any order, but pids follow the order of their forks."""
    by_start_time = sorted(processes)
    # Pids wrap around. Those slightly below the first one belong to its slower siblings.
    origin = by_start_time[0].pid - 256 if by_start_time else 0
    return sorted(by_start_time, key=lambda process: (process.pid - origin) % _PID_MODULUS)


def assign_process_keys(processes: Iterable[ProcessId]) -> dict[ProcessId, tuple[int, int]]:
    """Keys that are equal in two runs: the depth, and the index among the given processes at it."""
    counts: Counter[int] = Counter()
    keys = {}
    for process in processes:
        keys[process] = process.depth, counts[process.depth]
        counts[process.depth] += 1
    return keys


class LineLog:
    """Lines stay on disk, in an open file that outlives its directory, so that memory is flat."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._offsets = array("q", [0])
        self.refresh()

    def refresh(self) -> bool:
        """Index the lines that were completed since the last call, and return whether any were."""
        previous_length = len(self)
        self._file.seek(self._offsets[-1])
        for line in self._file:
            if not line.endswith(b"\n"):  # still being written, or its process was killed
                break
            self._offsets.append(self._offsets[-1] + len(line))
        return len(self) > previous_length

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def read_line(self, index: int) -> bytes:
        if index >= len(self):
            raise IndexError(index)
        self._file.seek(self._offsets[index])
        return self._file.readline()

    def iter_decoded(self) -> Iterator[Any]:
        return (json.loads(self.read_line(index)) for index in range(len(self)))


class StepLog(LineLog, Sequence[Sequence[Entry]]):
    def __getitem__(self, index: Any) -> Any:
        return [Entry(*fields) for fields in json.loads(self.read_line(index))]


@dataclass
class ProcessLog:
    rank: RankTrace
    launcher_rank: int | None = None
    lineage: list[int] = field(default_factory=list)  # as `multiprocessing` counts it
    outputs: list[Entry] = field(default_factory=list)
    results: LineLog | None = None
    rank_index: int | None = None  # its key in `Trace.ranks`, if it takes steps


@dataclass
class _ResultLogs:
    """The results of all processes. It can be iterated more than once."""

    processes: list[ProcessLog]

    def __iter__(self) -> Iterator[Result]:
        for process in self.processes:
            rank = process.rank_index
            lines = process.results.iter_decoded() if process.results else ()
            for role, location, step, digest, excerpt, is_ordered, is_training, sketch in lines:
                # A forward pass before the training is a shape check or a warm-up.
                if role != Role.EVALUATION or is_training or rank is None:
                    location = SourceLocation(*location)
                    yield Result(role, location, step, digest, excerpt, is_ordered, rank, sketch)


def read_trace(directory: Path) -> Trace:
    trace = Trace(aborted_on_conflict=(directory / RESOURCE_CONFLICT).exists())
    process_ids = sort_by_creation(ProcessId.parse(p.stem) for p in directory.glob("*.events"))
    processes = {key: _read_process(directory / key.stem, trace) for key in process_ids}
    trainers = {key: process for key, process in processes.items() if process.rank.steps}
    for key, process_key in assign_process_keys(trainers).items():
        trainers[key].rank.process_key = process_key
    trace.has_steps = bool(trainers)
    recorded = list(trainers.values()) or _select_output_processes(list(processes.values()))
    for process in sorted(recorded, key=lambda log: (log.launcher_rank is None, log.lineage)):
        # A launcher may start the same rank twice, one after the other.
        index = next(n for n in count(process.launcher_rank or 0) if n not in trace.ranks)
        trace.ranks[index] = process.rank
        process.rank_index = index if trainers else None
        if len(recorded) > 1 and index != process.launcher_rank:
            trace.flags.add(RunFlag.MULTI_STAGE)
    trace.results = _ResultLogs([process for process in processes.values() if process.results])
    if (directory / STOP_REQUESTED).exists():
        trace.flags |= {RunFlag.HALTED, RunFlag.STOPPED}
        if not (trainers or any(directory.glob("*.done"))):
            trace.flags.add(RunFlag.TOO_SLOW)
    if (directory / PROBE_FAILED).exists():
        trace.probe_error = (directory / PROBE_FAILED).read_text("utf-8")
    elif not trace.has_steps and (directory / PROBE_LOAD_FAILED).exists():
        trace.probe_error = (directory / PROBE_LOAD_FAILED).read_text("utf-8")
    elif not processes:
        trace.probe_error = (
            "the probe was never loaded: the command must start Python with its environment "
            "intact, and without -I, -E or -S"
        )
    return trace


def _select_output_processes(processes: list[ProcessLog]) -> list[ProcessLog]:
    """A pool distributes work in any order, so its workers' outputs count only as a whole."""
    recorded = [process for process in processes if process.outputs]
    parents = [log for log in recorded if log.launcher_rank is not None or not log.lineage]
    if recorded and not parents:
        recorded[0].outputs = [entry for process in recorded for entry in process.outputs]
        parents = recorded[:1]
    for process in parents:
        process.rank.steps = [process.outputs]
    return parents


def _read_process(stem: Path, trace: Trace) -> ProcessLog:
    steps, results = stem.with_suffix(".steps"), stem.with_suffix(".results")
    process = ProcessLog(RankTrace(StepLog(steps) if steps.exists() else []))
    process.results = LineLog(results) if results.exists() else None
    apply_events(LineLog(stem.with_suffix(".events")).iter_decoded(), process, trace)
    return process


def _decode_location(fields: Any) -> SourceLocation | None:
    return SourceLocation(*fields) if fields else None


def apply_events(events: Iterable[Any], process: ProcessLog, trace: Trace) -> None:
    for event in events:
        match event:
            case ["identity", launcher_rank, lineage]:
                process.launcher_rank, process.lineage = launcher_rank, lineage
            case ["outputs", entries]:
                process.outputs += [Entry(*fields) for fields in entries]
            case ["statements", records]:
                process.rank.statement_records += [
                    StatementRecord(SourceLocation(*location), *rest) for location, *rest in records
                ]
            case ["ops", ops]:
                process.rank.ops += [
                    OpRecord(name, _decode_location(location), *rest)
                    for name, location, *rest in ops
                ]
            case ["nan-step", step]:
                process.rank.nan_step = process.rank.nan_step or step
            case ["epoch", step, batch_count]:
                process.rank.epoch_steps.append(step)
                trace.batches_per_step = max(trace.batches_per_step, batch_count)
            case ["source", source, location]:
                if (
                    use := Override(source, _decode_location(location))
                ) not in trace.observed_sources:
                    trace.observed_sources.append(use)
            case ["seed-call", source, location]:
                trace.seed_calls.append(Override(source, _decode_location(location)))
            case ["evaluation-dropout", location]:
                trace.evaluation_dropout.add(SourceLocation(*location))
            case ["caught-error", message, location, has_trained]:
                error = CaughtError(message, _decode_location(location), has_trained)
                trace.caught_errors.append(error)
            case ["file-read", path, location, step]:
                trace.file_reads.append(FileAccess(path, SourceLocation(*location), step))
            case ["draw", location, function, kind, digest, seed_location, *rest]:
                location, seed_location = SourceLocation(*location), _decode_location(seed_location)
                trace.draws.append(Draw(location, function, kind, digest, seed_location, *rest))
            case ["save", path, location, *rest]:
                trace.saves.append(Save(path, SourceLocation(*location), *rest))
            case ["restore-location", location]:
                trace.restore_location = _decode_location(location)
            case ["lost-state", name, source]:
                trace.lost_state[name] = source
            case ["step-seconds", seconds]:
                trace.step_seconds = seconds
            case ["unrecorded", message]:
                trace.unrecorded.append(message)
            case ["jax-options", options]:
                trace.jax_options |= options
            case ["environment", settings]:
                trace.environment |= settings
            case ["step-location", [file, line]]:
                trace.step_location = trace.step_location or SourceLocation(file, line)
            case ["device", name]:
                trace.devices.add(name)
            case ["flag", name]:
                trace.flags.add(name)
            case ["user-files", paths, main_paths]:
                trace.main_files.update(main_paths)
                trace.user_files.update(paths)
            case ["blocked-upload", description]:
                trace.blocked_uploads.add(description)
            case ["outside-write", target]:
                trace.outside_writes.add(target)
