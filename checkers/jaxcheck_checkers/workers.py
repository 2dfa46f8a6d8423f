"""Run one task in several forked processes, which start with all that the caller has loaded."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO, TypeVar

K = TypeVar("K")
T = TypeVar("T")

_MAX_WORKER_COUNT = 8
# Neighbouring items share work, so each worker claims a run of them. An index is one byte.
_CHUNKS_PER_WORKER = 16


class Worker:
    """One process's view of a task. This base class is the only process, and gets every item."""

    def claim_items(self, items: Sequence[K]) -> Iterator[K]:
        """Yield the items that no other worker has claimed. Call it once in a task."""
        return iter(items)

    def gather_all(self, value: T) -> list[T]:
        """Wait until every worker has called this, and return all their values."""
        return [value]


class _ForkedWorker(Worker):
    def __init__(self, queue: BinaryIO, chunk_count: int) -> None:
        self._queue, self._chunk_count = queue, chunk_count
        self.is_parent = True
        self.pipes: list[tuple[BinaryIO, BinaryIO]] = []  # from and to each child, or the parent

    def claim_items(self, items: Sequence[K]) -> Iterator[K]:
        size = -(-len(items) // self._chunk_count)
        while index := self._queue.read(1):
            yield from items[index[0] * size : (index[0] + 1) * size]

    def gather_all(self, value: T) -> list[T]:
        if self.is_parent:
            values = [value, *self.receive_values()]
            self.send_value(values)
            return values
        self.send_value(value)
        return list(self.receive_values()[0])

    def send_value(self, value: object) -> None:
        for _, writer in self.pipes:
            pickle.dump(value, writer)
            writer.flush()

    def receive_values(self) -> list[Any]:
        return [pickle.load(reader) for reader, _ in self.pipes]


def count_available_workers() -> int:
    """Forking is unsafe beside other threads, such as those of torch and JAX."""
    has_threads = threading.active_count() > 1 or not sys.modules.keys().isdisjoint(
        ("jax", "torch")
    )
    if has_threads or not hasattr(os, "fork"):
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MAX_WORKER_COUNT)


def run_in_workers(task: Callable[[Worker], T], max_count: int) -> list[T]:
    """Return the result of `task` from each of at most `max_count` processes, this one included.

    If a process cannot start or is killed, this one runs the whole task again.
    """
    if (count := min(max_count, count_available_workers())) > 1:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return _run_forked(task, count)
    return [task(Worker())]


def _run_forked(task: Callable[[Worker], T], count: int) -> list[T]:
    with ExitStack() as cleanup:

        def open_pipe(buffering: int = -1) -> tuple[BinaryIO, BinaryIO]:
            reader, writer = os.pipe()
            return (
                cleanup.enter_context(os.fdopen(reader, "rb", buffering)),
                cleanup.enter_context(os.fdopen(writer, "wb")),
            )

        queue, queue_writer = open_pipe(buffering=0)
        with queue_writer:
            queue_writer.write(bytes(range(count * _CHUNKS_PER_WORKER)))
        worker = _ForkedWorker(queue, count * _CHUNKS_PER_WORKER)
        for _ in range(count - 1):
            (from_child, to_parent), (from_parent, to_child) = open_pipe(), open_pipe()
            worker.pipes.append((from_child, to_child))
            if (pid := os.fork()) == 0:
                _run_child(task, worker, (from_parent, to_parent))
            cleanup.callback(_stop_child, pid)
            from_parent.close()
            to_parent.close()
        return [task(worker), *worker.receive_values()]


def _run_child(
    task: Callable[[Worker], object], worker: _ForkedWorker, pipes: tuple[BinaryIO, BinaryIO]
) -> None:
    try:
        for reader, writer in worker.pipes:  # or it would not notice the parent's exit
            reader.close()
            writer.close()
        worker.is_parent, worker.pipes = False, [pipes]
        worker.send_value(task(worker))
    finally:
        os._exit(0)


def _stop_child(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # the host may ignore SIGCHLD
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
