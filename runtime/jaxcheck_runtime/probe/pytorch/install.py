"""Instrument PyTorch."""

import functools
import gc
import inspect
import sys
from contextlib import ExitStack
from threading import get_ident
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch._compile import _disable_dynamo
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.pytorch import epochs, overrides, precision
from jaxcheck_runtime.probe.pytorch.cuda_graphs import GraphHooks
from jaxcheck_runtime.probe.pytorch.step_detector import StepDetector
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state import outputs
from jaxcheck_runtime.protocol.overrides import KernelOverride, Source
from jaxcheck_runtime.protocol.trace import RunFlag

# The ways in which a value leaves torch.
_HOST_CONVERSIONS = (
    "item",
    "tolist",
    "numpy",
    "__array__",
    "__repr__",
    "__format__",
    "__float__",
    "__int__",
)
_permanent_modes = ExitStack()
_set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame


def install(recorder: Recorder) -> None:
    steps = StepDetector(recorder)
    graph_hooks = GraphHooks(lambda hook: inspect.unwrap(hook) == steps.before_forward)

    def wrap_probe_hook(function: Function) -> Function:
        """A hook must neither fail silently, nor be compiled along with the script's."""
        guarded = recorder.abort_on_error(function)

        def call_uncompiled(*args: Any) -> Any:
            compiler = _set_eval_frame(None)
            try:
                return None if graph_hooks.defer(guarded, args) else guarded(*args)
            finally:
                _set_eval_frame(compiler)

        return call_uncompiled

    overrides.install(recorder)
    precision.install(recorder)
    _instrument_scaler(steps, graph_hooks, wrap_probe_hook)
    _instrument_modules(steps, wrap_probe_hook)
    _instrument_gradients(steps, wrap_probe_hook)
    _instrument_optimizers(steps, wrap_probe_hook)
    _instrument_host_conversions(recorder, wrap_probe_hook)
    after_import("torch._dynamo.eval_frame")(functools.partial(_instrument_compiler, recorder))
    epochs.install(recorder, lambda: steps.update_count)
    recorder.training_predictors.append(lambda: bool(steps.optimizers))
    recorder.finalizers.append(steps.report_idle_optimizer)
    recorder.on_exit.append(steps.finish)
    recorder.on_mark.append(steps.on_mark)

    @wrap_attribute(torch.nn.parallel.DistributedDataParallel, "__init__")
    def create_replica(original: Function, /, *args: Any, **kwargs: Any) -> None:
        recorder.emit_event_once("flag", RunFlag.DATA_PARALLEL)
        original(*args, **kwargs)

    run_config = recorder.run_config
    if run_config.record_draws:
        from jaxcheck_runtime.probe.draws.log import DrawLog
        from jaxcheck_runtime.probe.pytorch import draws

        draws.install(DrawLog(recorder), _permanent_modes)
    if (
        run_config.trace_statements
        or run_config.has_override(Source.DEVICE_RNG)
        or run_config.has_kernel_override(KernelOverride.CPU_FALLBACK)
    ):
        from jaxcheck_runtime.probe.pytorch import dispatch_modes

        dispatch_modes.enter_configured_modes(recorder, _permanent_modes)


def _instrument_modules(steps: StepDetector, wrap_probe_hook: Function) -> None:
    before, after = wrap_probe_hook(steps.before_forward), wrap_probe_hook(steps.after_forward)
    threads_in_forward: set[int] = set()

    # A copy, such as an averaged model, is never initialised.
    @wrap_attribute(torch.nn.Module, "__init__", "__setstate__")
    def create(original: Function, module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> None:
        original(module, *args, **kwargs)
        if not torch.compiler.is_dynamo_compiling():
            steps.models.add(module)

    # torch's global forward hooks would change what `torch.compile` compiles.
    @wrap_attribute(torch.nn.Module, "__call__")
    def call(original: Function, module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if (
            torch.compiler.is_dynamo_compiling()
            or (thread_id := get_ident()) in threads_in_forward
            or _is_tracing()
            or torch._C._current_graph_task_id() >= 0  # activations are being recomputed
        ):
            return original(module, *args, **kwargs)
        before(module)
        threads_in_forward.add(thread_id)
        try:
            result = original(module, *args, **kwargs)
        finally:
            threads_in_forward.discard(thread_id)
        after(module, args, kwargs, result)
        return result


def _is_tracing() -> bool:
    return bool(torch._C._get_tracing_state()) or torch.compiler.is_compiling()


def _instrument_gradients(steps: StepDetector, wrap_probe_hook: Function) -> None:
    before, after = wrap_probe_hook(steps.before_backward), wrap_probe_hook(steps.after_backward)
    before_functional, after_functional = (
        wrap_probe_hook(steps.before_func_grad),
        wrap_probe_hook(steps.after_func_grad),
    )

    def is_transformed() -> bool:
        return torch._C._functorch.peek_interpreter_stack() is not None or _is_tracing()

    @wrap_attribute(torch.autograd, "backward", "grad")
    def differentiate(original: Function, *args: Any, **kwargs: Any) -> Any:
        # Checkpointing runs a backward pass inside another.
        if is_transformed() or torch._C._current_graph_task_id() >= 0:
            return original(*args, **kwargs)
        before(args[0] if args else kwargs.get("tensors", kwargs.get("outputs")))
        gradients = original(*args, **kwargs)
        after(gradients)
        return gradients

    @after_import("torch._functorch.eager_transforms")
    def _(module: ModuleType) -> None:
        @wrap_attribute(module, "grad_and_value_impl")
        def grad_and_value(original: Function, func: Any, argnums: Any, *rest: Any) -> Any:
            if torch.compiler.is_dynamo_compiling() or is_transformed():
                return original(func, argnums, *rest)
            indices = [argnums] if isinstance(argnums, int) else argnums
            before_functional([rest[1][index] for index in indices])
            gradients, value = original(func, argnums, *rest)
            after_functional(gradients, value)
            return gradients, value


def _instrument_optimizers(steps: StepDetector, wrap_probe_hook: Function) -> None:
    @wrap_attribute(torch.optim.Optimizer, "__init__")
    def create(original: Function, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        steps.optimizers[id(optimizer)] = optimizer

    # A compiled `optimizer.step` traces its hooks, unless Dynamo is disabled for them.
    register_optimizer_step_pre_hook(_disable_dynamo(wrap_probe_hook(steps.before_update)))
    register_optimizer_step_post_hook(_disable_dynamo(wrap_probe_hook(steps.after_update)))


def _instrument_scaler(
    steps: StepDetector, graph_hooks: GraphHooks, wrap_probe_hook: Function
) -> None:
    skip_update = wrap_probe_hook(steps.skip_update)

    @wrap_attribute(torch.amp.GradScaler, "scale")
    def scale(original: Function, scaler: Any, outputs: Any) -> Any:
        scaled = original(scaler, outputs)
        if isinstance(outputs, torch.Tensor) and not torch.compiler.is_dynamo_compiling():
            steps.unscaled_losses[id(scaled)] = outputs.detach()
        return scaled

    @wrap_attribute(torch.amp.GradScaler, "step")
    def step(original: Function, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        update_count = steps.update_count
        result = original(scaler, optimizer, *args, **kwargs)
        if (
            steps.update_count == update_count
            and scaler.is_enabled()
            and not graph_hooks.is_capturing
        ):
            skip_update(optimizer)
        return result


def _instrument_host_conversions(recorder: Recorder, wrap_probe_hook: Function) -> None:
    @wrap_probe_hook
    def add(value: object) -> None:
        loader = sys.modules["torch.utils.data"]
        if (location := call_stack.find_caller_location(True)) and not loader.get_worker_info():
            outputs.record_nested_tensors(
                recorder, f"value at {call_stack.format_short_location(location)}", value
            )

    def convert(original: Function, *args: Any, **kwargs: Any) -> Any:
        if not (torch.compiler.is_dynamo_compiling() or recorder.is_training):
            add(args[0] if args else kwargs.get("obj"))
        return original(*args, **kwargs)

    wrap_attribute(torch.Tensor, *_HOST_CONVERSIONS)(convert)
    wrap_attribute(torch, "save")(convert)


def _instrument_compiler(recorder: Recorder, eval_frame: ModuleType) -> None:
    @functools.cache
    def skip_probe_frames() -> None:
        """Or dynamo would try to compile each hook that runs between two graphs."""
        gc.unfreeze()  # a fork server has frozen some of them
        functions = (function for function in gc.get_objects() if type(function) is FunctionType)
        codes = [
            function.__code__
            for function in functions
            if call_stack.is_jaxcheck_file(function.__code__.co_filename)
        ]
        for code in codes:
            eval_frame.skip_code(code)
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]

    @wrap_attribute(eval_frame.OptimizeContext, "__init__")
    def create(original: Function, *args: Any, **kwargs: Any) -> None:
        skip_probe_frames()
        recorder.emit_event_once("flag", RunFlag.COMPILED)
        original(*args, **kwargs)
