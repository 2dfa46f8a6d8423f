"""The settings of JAX that affect results."""

import os
import sys
from typing import Any

import jax


def find_accelerator() -> Any:
    return next((device for device in jax.local_devices() if device.platform != "cpu"), None)


def get_options() -> dict[str, str]:
    """Those that an environment variable can set, and that name no file."""
    values = jax.config.values.items()
    options = {name: str(value) for name, value in values if isinstance(value, int | str)}
    return {name: value for name, value in options.items() if "/" not in value}


def describe_settings() -> dict[str, object]:
    options = ("enable_x64", "default_matmul_precision", "default_prng_impl", "disable_jit")
    # Only the flags of XLA, and none that names a file.
    flags = [flag for flag in os.getenv("XLA_FLAGS", "").split() if flag.startswith("--xla_")]
    return {
        "jax": jax.__version__,
        "jax device": jax.local_devices()[0].device_kind,
        "jax devices": jax.device_count(),
        "jax threads": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count(),
        "xla flags": " ".join(flag for flag in flags if "/" not in flag),
    } | {f"jax_{name}": getattr(jax.config, f"jax_{name}") for name in options}
