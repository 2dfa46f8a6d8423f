"""The settings of torch that affect results."""

import os
from typing import Any

import torch

# Each backend's own switch. torch refuses to read the older flags once these have been set.
PRECISION_SWITCHES = (
    ("cuda", "matmul"),
    ("cuda", "conv"),
    ("mkldnn", "matmul"),
    ("mkldnn", "conv"),
)


HAS_PRECISION_SWITCHES = hasattr(torch._C, "_get_fp32_precision_getter")  # since torch 2.9


def get_built_accelerators() -> dict[str, Any]:
    """Each type's module. Unlike asking whether one is available, this starts no driver."""
    plugin_name = torch._C._get_privateuse1_backend_name()
    backends: Any = torch.backends
    modules = {
        plugin_name: getattr(torch, plugin_name, None),
        "cuda": backends.cuda.is_built() and torch.cuda,
        "xpu": torch.xpu._is_compiled() and torch.xpu,
        "mps": backends.mps.is_built() and backends.mps,
    }
    return {name: module for name, module in modules.items() if module}


def find_accelerator() -> str | None:
    return next((name for name, x in get_built_accelerators().items() if x.is_available()), None)


def get_float32_precision(backend: str, op: str) -> str:
    if HAS_PRECISION_SWITCHES:
        return torch._C._get_fp32_precision_getter(backend, op).replace("none", "ieee")
    if backend == "cuda":
        flags = torch.backends.cudnn if op == "conv" else torch.backends.cuda.matmul
        return "tf32" if flags.allow_tf32 else "ieee"
    return "bf16" if op == "matmul" and torch.get_float32_matmul_precision() == "medium" else "ieee"


def describe_settings() -> dict[str, object]:
    settings: dict[str, object] = {
        "torch": torch.__version__,
        "torch threads": torch.get_num_threads(),
        "torch instruction set": torch.backends.cpu.get_cpu_capability(),
        "torch deterministic algorithms": torch.are_deterministic_algorithms_enabled(),
        "torch.compile": "off" if os.getenv("TORCHDYNAMO_DISABLE") == "1" else "on",
    }
    for backend, op in PRECISION_SWITCHES:
        if backend != "cuda" or torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            settings[f"torch {backend} {op} precision"] = get_float32_precision(backend, op)
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        settings |= {
            "accelerator": torch.cuda.get_device_name(),
            "cuda": torch.version.cuda or torch.version.hip,
            "cudnn": torch.backends.cudnn.version(),  # type: ignore[no-untyped-call]
            "cudnn benchmark": torch.backends.cudnn.benchmark,
            "cudnn deterministic": torch.backends.cudnn.deterministic,
        }
    return settings
