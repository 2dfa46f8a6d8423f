"""Keep the run's compiler flags in force, and make autotuning start cold."""

import os

from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.overrides import KernelOverride

_DISABLED_CACHES = {
    "TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
}


def install(event_sink: EventSink) -> None:
    run_config = event_sink.run_config
    if run_config.is_perturbed and not run_config.hide_accelerator:
        # A warm cache gives both runs the kernels that one earlier autotuning selected.
        os.environ.update(_DISABLED_CACHES)
    prefixes = ["--xla_cpu_max_isa="]
    if run_config.has_kernel_override(KernelOverride.DETERMINISTIC):
        prefixes.append("--xla_gpu_deterministic_ops=")
    flags = [
        flag for flag in os.getenv("XLA_FLAGS", "").split() if flag.startswith(tuple(prefixes))
    ]
    if not flags:
        return

    @wrap_attribute(type(os.environ), "__setitem__")
    def keep_flags(original: Function, environment: object, name: object, value: object) -> None:
        if name == "XLA_FLAGS" and isinstance(value, str):
            value = " ".join([value, *(flag for flag in flags if flag not in value)])
        original(environment, name, value)
