"""Apply the run's overrides to torch's settings."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import torch

from jaxcheck_runtime.introspection.torch_settings import (
    HAS_PRECISION_SWITCHES,
    PRECISION_SWITCHES,
    describe_settings,
    find_accelerator,
    get_built_accelerators,
)
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.overrides import KernelOverride, Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RunFlag


def install(recorder: Recorder) -> None:
    run_config = recorder.run_config
    if get_built_accelerators():
        recorder.emit_event("flag", RunFlag.ACCELERATOR_BUILD)
        if run_config.hide_accelerator:
            _hide_accelerator()

    def record_accelerator() -> None:
        # Only at the end: asking initialises the driver, which a forked worker cannot share.
        if find_accelerator():
            recorder.emit_event("flag", RunFlag.ACCELERATOR_FOUND)
            if torch.backends.cudnn.benchmark:  # two runs may select the same kernels by chance
                recorder.emit_event("flag", RunFlag.RACY_OP)

    recorder.finalizers.append(record_accelerator)
    recorder.environment_readers.append(describe_settings)
    recorder.rank_readers.append(_get_rank)
    if run_config.has_kernel_override(KernelOverride.ONE_THREAD):
        torch.set_num_threads(1)
        wrap_attribute(torch, "set_num_threads")(lambda *_: None)
    if run_config.has_kernel_override(KernelOverride.DETERMINISTIC):

        @after_import("torch._inductor.config")
        def _(config: ModuleType) -> None:
            if hasattr(config, "deterministic"):  # it then selects no reduction by timing
                config.deterministic = True  # type: ignore[attr-defined]

    if "ONEDNN_MAX_CPU_ISA" in os.environ:
        # torch would ask oneDNN for a bfloat16 kernel that the limited instruction set lacks.
        _disable_for_recurrent_layers(torch.backends.mkldnn)
    if run_config.has_override(Source.DEVICE_RNG):
        _disable_for_recurrent_layers(torch.backends.cudnn)  # its dropout has a state of its own

        @after_import("torch._inductor.config")
        def _(config: ModuleType) -> None:
            config.fallback_random = True  # type: ignore[attr-defined]

    if run_config.has_override(Source.PRECISION):
        wrap_attribute(torch, "set_float32_matmul_precision")(
            lambda original, _: original("highest")
        )
    setters = [use_deterministic_kernels] * run_config.has_kernel_override(
        KernelOverride.DETERMINISTIC
    )
    setters += [use_full_precision] * run_config.has_override(Source.PRECISION)
    if setters:
        # Again before each computation, since the script may have made its own choice since.
        def apply_then_call(original: Function, /, *args: Any, **kwargs: Any) -> Any:
            if not torch.compiler.is_dynamo_compiling():
                for setter in setters:
                    setter()
            return original(*args, **kwargs)

        wrap_attribute(torch.nn.Module, "__call__")(apply_then_call)
        wrap_attribute(torch.autograd, "backward", "grad")(apply_then_call)
        apply_then_call(lambda: None)


def _disable_for_recurrent_layers(backend: Any) -> None:
    def run_without_backend(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        was_enabled, backend.enabled = backend.enabled, False
        try:
            return original(*args, **kwargs)
        finally:
            backend.enabled = was_enabled

    for layer_type in (torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN):
        wrap_attribute(layer_type, "forward")(run_without_backend)


def _hide_accelerator() -> None:
    """CUDA is hidden by the environment, but MPS, XPU and plugins have no common variable."""
    plugin = getattr(torch, torch._C._get_privateuse1_backend_name(), None)
    generic = getattr(torch, "accelerator", None)  # since torch 2.6
    for module in (generic, torch.mps, torch.backends.mps, torch.xpu, plugin):
        for name, value in (("is_available", False), ("device_count", 0)):
            if hasattr(module, name):
                wrap_attribute(module, name)(lambda _, value=value: value)

    def refuse_device() -> None:
        raise RuntimeError("no accelerator is available")

    # torch calls this before it first puts a tensor on the device.
    for module in filter(None, [plugin, torch.xpu if torch.xpu._is_compiled() else None]):
        setattr(module, "_lazy_init", refuse_device)  # noqa: B010


def _get_rank() -> tuple[int, int] | None:
    distributed = torch.distributed
    is_active = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if is_active else None


def use_deterministic_kernels() -> None:
    # Under `warn_only`, fused attention keeps its nondeterministic backward pass.
    torch._C._set_deterministic_algorithms(True, warn_only=False)
    torch._C._set_deterministic_fill_uninitialized_memory(False)  # that is a cause of its own
    torch.backends.cudnn.benchmark = False


def use_full_precision() -> None:
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False


@contextmanager
def apply_overrides(run_config: RunConfig) -> Iterator[None]:
    """Apply the overrides, and on exit restore the caller's settings."""
    native, cudnn = torch._C, torch.backends.cudnn
    with ExitStack() as undo:
        if run_config.has_kernel_override(KernelOverride.ONE_THREAD):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        if run_config.has_kernel_override(KernelOverride.DETERMINISTIC):
            was_on = torch.are_deterministic_algorithms_enabled()
            warned = torch.is_deterministic_algorithms_warn_only_enabled()
            filled = native._get_deterministic_fill_uninitialized_memory()
            undo.callback(native._set_deterministic_algorithms, was_on, warn_only=warned)
            undo.callback(native._set_deterministic_fill_uninitialized_memory, filled)
            undo.callback(setattr, cudnn, "benchmark", cudnn.benchmark)
            use_deterministic_kernels()
        if run_config.has_override(Source.PRECISION) and not HAS_PRECISION_SWITCHES:
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            undo.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            use_full_precision()
        elif run_config.has_override(Source.PRECISION):
            for switch in PRECISION_SWITCHES:
                precision = native._get_fp32_precision_getter(*switch)
                undo.callback(native._set_fp32_precision_setter, *switch, precision)
                native._set_fp32_precision_setter(*switch, "ieee")
        yield
