"""Write the event log of one process, and halt the process when its run is to stop."""

from __future__ import annotations

import atexit
import functools
import gc
import json
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import FileIO
from itertools import pairwise
from os import _exit, getpid, getppid, symlink
from pathlib import Path
from time import sleep, time_ns
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection import platform_info
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol import event_log
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import Entry, Role, RunFlag

if TYPE_CHECKING:
    from jaxcheck_runtime.introspection.tensor_summary import HostTensor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_DEPTH_VARIABLE = "JAXCHECK_PROCESS_DEPTH"
_MAX_NAMED_OUTPUTS = 500
_TIMED_STEP_COUNT = 32
_MIN_SKIPPED_ELEMENT_COUNT = 1 << 18
_MIN_EVALUATION_COUNT = 10  # before a script that has taken no step may be stopped
_WEIGHT_ROLES = (Role.PARAMETER, Role.RESULT)  # a JAX program's results get their roles later
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")


def _filter_user_files(paths: list[str]) -> list[str]:
    return [call_stack.get_real_path(path) for path in paths if not call_stack.is_library(path)]


def _get_lineage() -> tuple[int, ...]:
    module = sys.modules.get("multiprocessing.process")
    return module.current_process()._identity if module else ()


class Recorder(EventSink):
    def __init__(self, run_config: RunConfig) -> None:
        super().__init__(run_config)
        # Each framework adds what it knows.
        self.rank_readers: list[Callable[[], tuple[int, int] | None]] = []  # and their number
        self.environment_readers: list[Callable[[], dict[str, object]]] = [
            platform_info.describe_platform
        ]
        self.on_exit: list[Callable[[], None]] = []  # the script ends by itself
        self.on_first_update: list[Callable[[], None]] = []
        self.on_batch: list[Callable[[], None]] = []  # a DataLoader is about to start, or to yield
        self.on_forward: list[Callable[[], None]] = []  # of a torch module, with gradients
        self.on_file_read: list[Callable[[], None]] = []  # of what an earlier run wrote
        self.is_mid_epoch = False  # of the DataLoader that feeds the training
        self.before_exit: list[Callable[[], None]] = []  # results can still be added
        self.on_mark: list[Callable[[], None]] = []  # the script ends a step by itself
        self.training_predictors: list[Callable[[], bool]] = []  # true if a step is still to come
        self._depth = int(os.getenv(_DEPTH_VARIABLE, "-1"))
        self._start_event_log()
        os.register_at_fork(after_in_child=self._start_event_log)
        atexit.register(self._skip_final_collection)
        atexit.register(self._on_exit)

        @wrap_attribute(os, "_exit", "execv", "execve")
        def exit_without_atexit(original: Function, *args: Any, **kwargs: Any) -> None:
            self._on_exit()
            try:
                original(*args, **kwargs)
            finally:  # reached only if `exec` fails
                self.has_ended = False

    def _start_event_log(self) -> None:
        self._depth += 1
        os.environ[_DEPTH_VARIABLE] = str(self._depth)
        process = event_log.ProcessId(time_ns(), getpid(), getppid(), self._depth)
        self._stem = f"{self.run_config.directory}/{process.stem}"
        self._emitted_events = set()
        self._evaluation_count = 0
        self._has_nan = self._is_computing = False
        self._step_end_times: deque[int] = deque(maxlen=_TIMED_STEP_COUNT + 1)
        self._nan_balance = 0  # this step's weights that are NaN, less those that are not
        self.caught_error = None
        self.step = 1  # the one being recorded
        self.entries: list[Entry] = []
        self.is_training = False  # so outputs no longer matter
        self.is_marked = False  # the script says where its steps end
        self._outputs: list[Entry] = []
        self._later_outputs = 0
        self.has_ended = False
        self._append(".events", b"")

    def _append(self, suffix: str, line: bytes) -> None:
        # Opened anew each time: the script may close descriptors that it does not know.
        try:
            with FileIO(self._stem + suffix, "a") as file:
                while line:
                    line = line[file.write(line) :]
        except OSError as error:
            with suppress(OSError):
                symlink(  # noqa: PTH211
                    str(error.strerror), f"{self.run_config.directory}/{event_log.WRITE_FAILED}"
                )
            _exit(1)

    def emit_event(self, *event: object) -> None:
        self._append(".events", json.dumps(event).encode() + b"\n")

    def start_computing(self) -> None:
        if not self._is_computing:
            self._is_computing = True
            FileIO(f"{self.run_config.directory}/{event_log.COMPUTING}", "a").close()

    def start_training(self, location: SourceLocation | None) -> None:
        if not self.is_training:
            self.is_training = True
            for action in self.on_first_update:
                action()
            self.emit_event("step-location", location)

    def create_entry(self, role: Role, name: str, host_tensor: HostTensor, slot: str = "") -> Entry:
        from jaxcheck_runtime.introspection.tensor_summary import summarize_tensor

        if role is not Role.INPUT:
            self.emit_event_once("device", host_tensor.device)
        return summarize_tensor(role, name, host_tensor, self.run_config.record_samples, slot)

    def add(self, role: Role, name: str, host_tensor: HostTensor, slot: str = "") -> None:
        self.entries.append(self.create_entry(role, name, host_tensor, slot))
        if role in _WEIGHT_ROLES and host_tensor.shape and "float" in host_tensor.dtype:
            self._nan_balance += 1 if host_tensor.starts_with_nan else -1

    @property
    def records_results(self) -> bool:
        data = sys.modules.get("torch.utils.data._utils.worker")
        # How far a loader's workers get ahead of the training depends on their timing.
        is_prefetching = getattr(data, "_worker_info", None) is not None
        return self.run_config.record_results and not (self.has_ended or is_prefetching)

    def add_result(
        self,
        role: Role,
        location: SourceLocation,
        digest: str,
        excerpt: str,
        sketch: Sequence[float] = (),
    ) -> None:
        is_training = self.is_training or self.is_marked
        is_main_thread = threading.current_thread() is threading.main_thread()
        is_ordered = is_main_thread and (is_training or not _get_lineage())
        fields = role, location, self.step, digest, excerpt, is_ordered, is_training, sketch
        self._append(".results", json.dumps(fields).encode() + b"\n")
        if role is Role.EVALUATION:
            self.caught_error = None
            self._evaluation_count += 1
            if is_ordered and self._is_stop_requested() and (is_training or self._is_inference()):
                self._halt_after_log()

    def _is_inference(self) -> bool:
        will_train = any(predict() for predict in self.training_predictors)
        return self._evaluation_count >= _MIN_EVALUATION_COUNT and not will_train

    def _is_stop_requested(self) -> bool:
        return os.access(f"{self.run_config.directory}/{event_log.STOP_REQUESTED}", os.F_OK)

    def add_output(self, name: str, host_tensor: HostTensor) -> None:
        self.caught_error = None
        if len(self._outputs) < _MAX_NAMED_OUTPUTS:
            self._outputs.append(self.create_entry(Role.OUTPUT, name, host_tensor))
        else:
            self._later_outputs += int(host_tensor.digest, 16)  # a sum, which ignores their order

    def _take_outputs(self) -> list[Entry]:
        outputs, self._outputs = self._outputs, []
        if self._later_outputs:
            digest, self._later_outputs = f"{self._later_outputs:x}", 0
            outputs.append(Entry(Role.OUTPUT, "later outputs", "digest", [], digest))
        return outputs

    @property
    def update_count(self) -> int:
        """A step ends only when the next begins, but has entries from its update on."""
        return self.step - (not self.entries)

    @property
    def is_full_step(self) -> bool:
        """Whether state whose differences persist, or soon reach the weights, is recorded too."""
        global_step = self.step + self.run_config.step_offset
        return self.step <= 4 or global_step.bit_count() == 1 or self.is_last_step

    def skips_auxiliary(self, element_count: int) -> bool:
        """Gradients and moments are three quarters of the bytes, and act only through weights."""
        is_exhaustive = self.is_full_step or self.run_config.record_samples
        return element_count >= _MIN_SKIPPED_ELEMENT_COUNT and not is_exhaustive

    @property
    def is_last_step(self) -> bool:
        return self.has_ended or self.step >= (self.run_config.steps or sys.maxsize)

    def end_step(self, may_halt: bool = True) -> None:
        if not self.is_marked:
            self._write_step(may_halt)

    def end_marked_step(self) -> None:
        for action in () if self.is_marked else self.on_first_update:
            action()
        self.is_marked = True
        for action in self.on_mark:
            action()
        if not self.is_training and all(entry.role != Role.WATCHED for entry in self.entries):
            self.entries += self._take_outputs()
        self._write_step(may_halt=True)

    def _write_step(self, may_halt: bool) -> None:
        if self.step == 1:
            self._emit_process_info()
        self._append(".steps", json.dumps(self.entries).encode() + b"\n")
        if self._nan_balance > 0 and not self._has_nan:
            self.emit_event("nan-step", self.step)
            self._has_nan = True
        self.entries, self._nan_balance = [], 0
        self._step_end_times.append(time_ns())
        if not self.has_ended:
            self.caught_error = None
            # The controller withdraws a request that it made during start-up.
            if (self.is_last_step and may_halt) or (self.step > 1 and self._is_stop_requested()):
                self._halt_after_log()
        self.step += 1

    def _halt_after_log(self) -> NoReturn:
        if self.step == 1:
            self._emit_process_info()
        self._run_finalizers()
        self.emit_event("flag", RunFlag.HALTED)
        self._append(".done", b"%d\n" % self._get_rank_and_world_size()[1])
        self._halt()

    @property
    def rank(self) -> int | None:
        return self._get_rank_and_world_size()[0]

    def _get_rank_and_world_size(self) -> tuple[int | None, int]:
        """This process's rank, and how many there are; 0 if that is not known."""
        launched = (os.getenv(name, "") for name in _RANK_VARIABLES)
        rank = next((int(text) for text in launched if text.isdigit()), None)
        return next(filter(None, (read() for read in self.rank_readers)), (rank, 0))

    def _emit_process_info(self) -> None:
        self.emit_event("identity", self._get_rank_and_world_size()[0], _get_lineage())
        for read in self.environment_readers:
            self.emit_event("environment", {name: str(value) for name, value in read().items()})

    def _run_finalizers(self) -> None:
        self.has_ended = True
        for action in self.finalizers:
            action()
        # The last interval may end with the script's own shutdown, so the lower median is taken.
        if durations := sorted(end - start for start, end in pairwise(self._step_end_times)):
            self.emit_event("step-seconds", durations[(len(durations) - 1) // 2] / 1e9)
        modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
        paths = [
            path for module in modules if isinstance(path := vars(module).get("__file__"), str)
        ]
        # `__main__` has lost its `__file__` by the time of exit.
        main_paths = [path for path in sys.argv[:1] if path.endswith((".py", ".ipynb"))]
        self.emit_event(
            "user-files", _filter_user_files(paths + main_paths), _filter_user_files(main_paths)
        )

    def _on_exit(self) -> None:
        if not self.has_ended:
            self.abort_on_error(self._write_remaining_entries)()

    def _skip_final_collection(self) -> None:
        """It takes a second after torch, and would only flush a file that was left open."""
        if self.run_config.discards_files and not self._depth:
            gc.freeze()

    def _write_remaining_entries(self) -> None:
        for action in self.before_exit:
            action()
        self.has_ended = True
        if not self.sees_tensors:
            self._run_finalizers()
            return
        if error := getattr(sys, "last_value", None):  # the parent may ignore the exit status
            self.record_caught_error(error)
        if self.caught_error:
            self.emit_event("caught-error", *self.caught_error, self.is_training or self.is_marked)
        for action in self.on_exit:
            action()
        if self.entries and (self.is_training or self.is_marked):
            self._write_step(may_halt=False)
        elif outputs := self.entries + self._take_outputs():
            self._emit_process_info()
            self.emit_event("outputs", outputs)
        self._run_finalizers()

    def _halt(self) -> NoReturn:
        """Wait to be killed, with the other ranks, once they too have finished.

        An exception could be swallowed, or run a `finally` that saves a half-trained model.
        """
        self.has_ended = True
        while Path(self.run_config.directory).exists():
            with suppress(BaseException):
                sleep(0.5)
        os._exit(1)

    def halt_run(self, reason: str, text: str = "") -> NoReturn:
        with FileIO(f"{self.run_config.directory}/{reason}", "w") as file:
            file.write(text.encode(errors="replace"))
        self._halt()

    def abort_if_concurrent(self) -> None:
        """Called before the script acquires a resource that two runs cannot share."""
        if self.run_config.abort_on_conflict:
            self.halt_run(event_log.RESOURCE_CONFLICT)

    def abort_on_error(
        self, function: Callable[_Arguments, _Result]
    ) -> Callable[_Arguments, _Result]:
        """An error in the probe ends the run: the script might catch it and go on unrecorded."""

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> _Result:
            try:
                return function(*args, **kwargs)
            except Exception:
                advice = "the probe failed, which is a defect in jaxcheck and not in the script"
                self.halt_run(event_log.PROBE_FAILED, f"{advice}\n{traceback.format_exc()}")

        return guarded
