"""The outputs of a JAX script that takes no step: each result that nothing else consumes."""

import threading
from collections.abc import Sequence
from typing import Any

from jaxcheck_runtime.introspection.host_tensors import is_jax_array
from jaxcheck_runtime.probe.jax.jaxpr_analysis import ProgramInfo
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state import outputs

# Results are held in case they are consumed, but must not fill the device's memory.
_MAX_HELD_COUNT, _MAX_HELD_BYTES = 64, 32 << 20


class OutputCollector:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._held: dict[int, tuple[str, Any, int]] = {}
        self._lock = threading.RLock()

    def add(self, program: ProgramInfo, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        self._recorder.caught_error = None
        with self._lock:
            for argument in arguments:
                self._held.pop(id(argument), None)
            for result in filter(is_jax_array, results):
                self._held[id(result)] = f"{program.name} result", result, 4 * result.size
            while len(self._held) > _MAX_HELD_COUNT or self._count_held_bytes() > _MAX_HELD_BYTES:
                self._release_oldest()

    def _count_held_bytes(self) -> int:
        return sum(size for _, _, size in self._held.values())

    def _release_oldest(self) -> None:
        name, result, _ = self._held.pop(next(iter(self._held)))
        if not self._recorder.is_training:
            outputs.record_outputs(self._recorder, [(name, result)])

    def flush(self) -> None:
        with self._lock:
            while self._held:
                self._release_oldest()

    def finish(self) -> None:
        if self._held and not self._recorder.is_training:
            outputs.record_variables(self._recorder)
            self.flush()
