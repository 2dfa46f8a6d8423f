"""Dispatch modes that intercept each torch op. They change the program: experiments only."""

import ctypes
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map, tree_map_only

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import to_host_tensor
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.protocol.digests import compute_digest
from jaxcheck_runtime.protocol.overrides import KernelOverride, Source
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RANDOM_OP, OpRecord

_MAX_OP_COUNT = 300_000
_PLAIN_TENSOR_TYPES = (torch.Tensor, torch.nn.Parameter)


def enter_configured_modes(event_sink: EventSink, stack: ExitStack) -> None:
    if event_sink.run_config.has_override(Source.DEVICE_RNG):
        # The fused attention kernels draw their dropout masks inside.
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        stack.enter_context(
            SharedRandomness(
                lambda location: event_sink.record_source_use(Source.DEVICE_RNG, location)
            )
        )
    if event_sink.run_config.has_kernel_override(KernelOverride.CPU_FALLBACK):
        stack.enter_context(_CpuFallback())  # type: ignore[no-untyped-call]
    if event_sink.run_config.trace_statements:
        log = OpLog()
        stack.enter_context(log)
        event_sink.finalizers.append(lambda: event_sink.emit_event("ops", log.ops))


class ProbeMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes seconds


def _flatten(values: Iterable[Any]) -> list[Any]:
    flat: list[Any] = []
    for value in values:
        flat += value if type(value) in (list, tuple) else (value,)
    return flat


class _OpInfo(NamedTuple):
    name: str
    is_view: bool
    is_external: bool  # its result is random, or comes from outside torch
    is_uninitialized: bool


class OpLog(ProbeMode):
    """Digests what goes into each op and what comes out, and knows the line that asked for it."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.ops: list[OpRecord] = []
        self._op_infos: dict[int, _OpInfo] = {}
        self._last_written: dict[int, str] = {}  # by address, so that inputs need no hashing
        self._forward_sites: dict[int, SourceLocation | None] = {}  # by the autograd node's number

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op_info = self._op_infos.get(id(func)) or self._op_infos.setdefault(
            id(func), _describe_op(func)
        )
        if op_info.is_view or len(self.ops) > _MAX_OP_COUNT:
            return func(*args, **kwargs or {})
        inputs = (
            RANDOM_OP
            if op_info.is_external
            else " ".join([self._get_input_digest(value) for value in _flatten(args)])
        )
        result = func(*args, **kwargs or {})
        written = _flatten((args[0] if result is None and args else result,))
        outputs = "".join(
            [self._compute_digest(value, op_info.is_uninitialized) for value in written]
        )
        if node := torch._C._current_autograd_node():
            name, location = (
                f"{op_info.name}, in {node.name()}",
                self._forward_sites.get(node._sequence_nr()),
            )
        else:
            name, location = op_info.name, call_stack.find_user_location()
            self._forward_sites.setdefault(torch._C._autograd._get_sequence_nr() - 1, location)
        self.ops.append(OpRecord(name, location, inputs, outputs))
        return result

    def _get_input_digest(self, value: Any) -> str:
        if type(value) in _PLAIN_TENSOR_TYPES and value.layout is torch.strided:
            return self._last_written.get(value.data_ptr()) or self._compute_digest(value, False)
        return repr(value) if type(value) in (int, float) else self._compute_digest(value, False)

    def _compute_digest(self, value: Any, is_uninitialized: bool) -> str:
        if type(value) not in _PLAIN_TENSOR_TYPES or value.layout is not torch.strided:
            return (
                host_tensor.digest
                if isinstance(value, torch.Tensor) and (host_tensor := to_host_tensor(value))
                else ""
            )
        address = value.data_ptr()
        if is_uninitialized or not address:
            digest = "-"
        elif (
            value.is_cpu and value.is_contiguous()
        ):  # most are, and `to_host_tensor` costs several ops
            digest = compute_digest((ctypes.c_char * value.nbytes).from_address(address))
        else:
            digest = host_tensor.digest if (host_tensor := to_host_tensor(value)) else "-"
        self._last_written[address] = digest
        return digest


def _describe_op(func: Any) -> _OpInfo:
    name = func.__name__.partition(".")[0]
    is_external = name == "lift_fresh" or torch.Tag.nondeterministic_seeded in func.tags
    return _OpInfo(name, func.is_view and not is_external, is_external, "empty" in name)


class _CpuFallback(ProbeMode):  # type: ignore[no-untyped-call]
    """Runs an op on the CPU if deterministic mode rejects it on the accelerator."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return func(*args, **kwargs or {})
        except RuntimeError as error:
            if "does not have a deterministic implementation" not in str(error):
                raise
        device = next(value.device for value in _flatten(args) if isinstance(value, torch.Tensor))
        moved_args, moved_kwargs = tree_map_only(
            torch.Tensor, torch.Tensor.cpu, (args, kwargs or {})
        )
        result = func(*moved_args, **moved_kwargs)
        if func.__name__.partition(".")[0].endswith("_"):
            return args[0].copy_(result)
        return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), result)


class SharedRandomness(ProbeMode):
    """Draws every random number on the CPU, so that two devices get the same ones."""

    def __init__(self, on_device_draw: Callable[[SourceLocation | None], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._on_device_draw = on_device_draw
        self._cpu_generators: dict[int, tuple[torch.Generator, torch.Generator]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__name__.partition(".")[0]
        devices = [value.device for value in _flatten(args) if isinstance(value, torch.Tensor)]
        device = torch.device(kwargs.get("device") or next(iter(devices), "cpu"))
        is_draw = torch.Tag.nondeterministic_seeded in func.tags and not name.startswith("_cudnn")
        if not is_draw or device.type == "meta":
            return func(*args, **kwargs)
        if name == "native_dropout":
            return self._apply_dropout(func, *args, **kwargs)
        self._report_draw(device)
        moved_args, moved_kwargs = tree_map(self._move_to_cpu, (args, kwargs))
        result = func(*moved_args, **moved_kwargs)
        if name.endswith("_"):
            return args[0].copy_(result)
        if (out := kwargs.get("out")) is not None:
            return out.resize_(result.shape).copy_(result)
        return tree_map(
            lambda value: value.to(device) if isinstance(value, torch.Tensor) else value, result
        )

    def _apply_dropout(self, func: Any, input: torch.Tensor, p: float, train: bool | None) -> Any:
        """An accelerator's fused op, decomposed as on the CPU."""
        if train is False or p in (0, 1):
            return func(input, p, train)
        self._report_draw(input.device)
        keep = torch.empty(input.shape, dtype=input.dtype, device="cpu").bernoulli_(1 - p)
        keep = keep.to(input.device)
        return input * (keep / (1 - p)), keep.bool()

    def _report_draw(self, device: torch.device) -> None:
        if device.type != "cpu":
            self._on_device_draw(call_stack.find_user_location())

    def _move_to_cpu(self, value: object) -> object:
        if isinstance(value, torch.Tensor):
            return value.cpu().contiguous()  # draws fill a tensor in memory order
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if isinstance(value, torch.Generator) and value.device.type != "cpu":
            cpu_generator = torch.Generator().manual_seed(value.initial_seed())
            return self._cpu_generators.setdefault(value._cdata, (value, cpu_generator))[1]  # type: ignore[attr-defined]
        return value
