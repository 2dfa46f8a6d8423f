"""Override the schedule: the user's threads run one at a time, and yield only when they block.

Queues, barriers, events and futures all block on a lock from `threading`, so it is enough that
those locks release the scheduler token while they wait.
"""

import os
import queue
import threading
import time
from _thread import allocate_lock
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from time import monotonic, sleep
from typing import Any

from jaxcheck_runtime.probe.patching import Function, wrap_attribute

# If the running thread blocks in an unpatched call, schedule the next one after this timeout.
_HANDOFF_TIMEOUT_SECONDS = 5.0


class DeterministicScheduler:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        scheduler = self

        class Lock:
            def __init__(self) -> None:
                self._lock = allocate_lock()

            def __getattr__(self, name: str) -> Any:
                return getattr(self._lock, name)

            def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
                if blocking and scheduler.manages_current_thread():
                    return scheduler.wait(lambda: self._lock.acquire(False), timeout)
                return self._lock.acquire(blocking, timeout)

            __enter__ = acquire

            def __exit__(self, *_: object) -> None:
                self._lock.release()

        vars(threading).update(Lock=Lock, _allocate_lock=Lock)
        vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"])

        @wrap_attribute(threading.Thread, "join")
        def join(
            original: Function, thread: threading.Thread, timeout: float | None = None
        ) -> None:
            limit = -1 if timeout is None else timeout
            if not self.manages_current_thread() or self.wait(
                lambda: thread not in self._wait_queues, limit
            ):
                original(thread, timeout)

        @wrap_attribute(time, "sleep")
        def pause(original: Function, seconds: float) -> None:
            if self.manages_current_thread():
                self._yield_token()
                seconds = min(seconds, 0.01)  # no other thread runs meanwhile
            original(seconds)

    def _reset(self) -> None:
        self._wait_queues: dict[threading.Thread, SimpleQueue[None]] = {}
        self._waiting: deque[threading.Thread] = deque()
        self._starter: threading.Thread | None = None
        self._handoff_count = 0

    def manages_current_thread(self) -> bool:
        if len(self._wait_queues) < 2:
            return False
        caller = vars(threading)["_active"].get(threading.get_ident())
        return caller in self._wait_queues and caller is not self._starter

    def start(self, thread: Any, start: Function) -> None:
        run = thread.run

        def run_with_token() -> None:
            self._wait_for_token(thread)
            try:
                run()
            finally:
                del self._wait_queues[thread]
                self._wake_next_thread()

        thread.run = run_with_token
        self._starter = threading.current_thread()  # keeps the token during the start
        self._wait_queues.setdefault(self._starter, SimpleQueue())
        self._waiting.append(thread)
        self._wait_queues[thread] = SimpleQueue()
        try:
            start(thread)
        finally:
            self._starter = None

    def wait(self, is_ready: Callable[[], bool], timeout: float) -> bool:
        deadline, poll_count = monotonic() + timeout, 0
        while not is_ready():
            if timeout >= 0 and monotonic() > deadline:
                return False
            poll_count += 1
            sleep(0.0005 if poll_count > 100 else 0)
            self._yield_token()
        return True

    def _yield_token(self) -> None:
        caller = threading.current_thread()
        self._waiting.append(caller)
        self._wake_next_thread()
        self._wait_for_token(caller)

    def _wake_next_thread(self) -> None:
        self._handoff_count += 1
        if self._waiting:
            self._wait_queues[self._waiting.popleft()].put(None)

    def _wait_for_token(self, thread: threading.Thread) -> None:
        while True:
            handoff_count = self._handoff_count
            try:
                return self._wait_queues[thread].get(timeout=_HANDOFF_TIMEOUT_SECONDS)
            except queue.Empty:
                if handoff_count == self._handoff_count and self._waiting[0] is thread:
                    self._wake_next_thread()
