"""Observe the modes that reduce torch's precision, and turn them off in an experiment."""

from collections.abc import Iterable
from typing import Any

import torch

from jaxcheck_runtime.introspection.torch_settings import get_float32_precision
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.trace import RunFlag

_BACKENDS = {"cuda": "cuda", "cpu": "mkldnn"}


def install(event_sink: EventSink) -> None:
    is_overridden = event_sink.run_config.has_override(Source.PRECISION)

    # Not the mode at a model's call: Accelerate, and many models, enter it inside `forward`.
    @wrap_attribute(torch.autocast, "__enter__")
    def enter_autocast(original: Function, mode: Any) -> Any:
        if is_overridden:
            mode._enabled = False
        elif mode._enabled and mode.fast_dtype in (torch.float16, torch.bfloat16):
            event_sink.emit_event_once("flag", RunFlag.HALF_PRECISION)
            if mode.fast_dtype is torch.float16:
                event_sink.emit_event_once("flag", RunFlag.FLOAT16)
        return original(mode)

    if is_overridden:

        @wrap_attribute(torch.amp.GradScaler, "__init__")
        def create_scaler(original: Function, scaler: Any, /, *args: Any, **kwargs: Any) -> None:
            original(scaler, *args, **kwargs)
            scaler._enabled = False


def report_reduced_precision(event_sink: EventSink, weights: Iterable[torch.Tensor]) -> None:
    """cuDNN uses TF32 by default, which matters only to a model that convolves or recurs."""
    for weight in weights:
        backend = _BACKENDS.get(weight.device.type)
        if not backend or torch.nn.parameter.is_lazy(weight) or weight.dtype is not torch.float32:
            continue
        # The weights of a recurrent layer are slices of one buffer.
        uses_cudnn = weight.ndim > 2 or weight.storage_offset() > 0
        for op in ("matmul", "conv") if uses_cudnn else ("matmul",):
            precision = get_float32_precision(backend, op)
            if precision == "bf16":
                event_sink.emit_event_once("flag", RunFlag.HALF_PRECISION)
            elif precision == "tf32" and backend == "cuda":
                event_sink.emit_event_once("flag", RunFlag.TF32)
