"""The environment variables of a probed run."""

import os
from collections.abc import Mapping
from importlib.util import find_spec

from jaxcheck_runtime.protocol.overrides import KernelOverride, Source
from jaxcheck_runtime.protocol.run_config import (
    BOOT_DIRECTORY,
    LIBRARY_PATH_VARIABLE,
    RUN_CONFIG_VARIABLE,
    XXHASH_LIBRARY_VARIABLE,
    RunConfig,
)
from jaxcheck_runtime.runners.interpreter import get_own_interpreter
from jaxcheck_runtime.runners.target import RunTarget

_UNATTENDED_VARIABLES = {
    "MPLBACKEND": "agg",
    "WANDB_MODE": "disabled",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_SHARED_BLOBS": "1",  # adding one would change a manifest in the cache
    "COMET_AUTO_LOG_DISABLE": "1",
    "COMET_ERROR_TRACKING_ENABLE": "0",
    "COMET_START_ONLINE": "0",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "SWANLAB_MODE": "disabled",
    "PYTHONBREAKPOINT": "0",
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",  # a killed script flushes nothing
}
_NO_ACCELERATOR = {
    "CUDA_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "-1",
    "JAX_PLATFORMS": "cpu",
    "JAX_PLATFORM_NAME": "cpu",
    "PJRT_DEVICE": "CPU",
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
DETERMINISTIC_XLA = "--xla_gpu_deterministic_ops=true"


def build_environment(
    target: RunTarget, run_config: RunConfig, settings: Mapping[str, str]
) -> dict[str, str]:
    environment = os.environ | _UNATTENDED_VARIABLES
    environment[LIBRARY_PATH_VARIABLE] = os.pathsep.join(get_own_interpreter().import_paths[1:])
    if (spec := find_spec("xxhash._xxhash")) and spec.origin:
        environment[XXHASH_LIBRARY_VARIABLE] = spec.origin
    if not target.interpreter.is_own:  # for a script that starts `python` or `torchrun`
        directories = os.path.dirname(target.interpreter.path), *os.get_exec_path()
        environment["PATH"] = os.pathsep.join(directories)
    for layer in (dict(target.variables), settings, _get_config_variables(run_config)):
        for name, value in layer.items():
            earlier = environment.get(name, "") if name == "XLA_FLAGS" else ""
            environment[name] = f"{earlier} {value}".strip()
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [BOOT_DIRECTORY, os.getenv("PYTHONPATH")])
    )
    environment[RUN_CONFIG_VARIABLE] = run_config.encode()
    return environment


def get_compilation_cache_variables(run_config: RunConfig, directory: str) -> dict[str, str]:
    """Let reruns share XLA's compilations. A check's first run never does, so it stays plain.

    XLA's code depends on the core count and on autotuning, which the cache's key omits.
    """
    is_shareable = run_config.hide_accelerator and not run_config.use_one_core
    is_worth_storing = run_config.variant and not run_config.steps  # or it outweighs the steps
    if not (is_shareable and (is_worth_storing or run_config.is_experiment)):
        return {}
    variables = {
        "JAX_COMPILATION_CACHE_DIR": directory,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return variables if variables.keys().isdisjoint(os.environ) else {}


def get_site_hook_files(target: RunTarget, run_config: RunConfig) -> dict[str, str]:
    """A `.pth` file that loads the probe even if a shell script has replaced the environment."""
    code = (
        f"import os, sys; os.environ.setdefault({RUN_CONFIG_VARIABLE!a}, {run_config.encode()!a}); "
        f"{BOOT_DIRECTORY!a} in sys.path or sys.path.insert(0, {BOOT_DIRECTORY!a})\n"
    )
    return {f"{target.interpreter.site_directory}/jaxcheck-probe.pth": code}


def _get_config_variables(run_config: RunConfig) -> dict[str, str]:
    settings = {"PYTHONHASHSEED": run_config.hash_seed} if run_config.set_hash_seed else {}
    if run_config.hide_accelerator:
        settings |= _NO_ACCELERATOR
    if run_config.use_one_core or run_config.has_kernel_override(KernelOverride.ONE_THREAD):
        settings |= ONE_THREAD
    if run_config.has_kernel_override(KernelOverride.DETERMINISTIC):
        settings |= {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "XLA_FLAGS": DETERMINISTIC_XLA}
    if run_config.has_override(Source.PRECISION):
        settings |= {"NVIDIA_TF32_OVERRIDE": "0", "JAX_DEFAULT_MATMUL_PRECISION": "highest"}
    if run_config.has_override(Source.UNINITIALIZED_MEMORY):
        # glibc fills fresh memory with this byte's complement, unless it comes from the tcache.
        settings |= {
            "MALLOC_PERTURB_": "255",
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
            "MallocPreScribble": "1",
        }
    return settings
