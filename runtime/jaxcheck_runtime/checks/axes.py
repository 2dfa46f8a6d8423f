"""Ways to make one machine round, or split its work, as another would."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.diagnosis.cross_device import CrossDeviceAnalyzer, Side
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RunFlag, Trace
from jaxcheck_runtime.report import Check, Verdict, create_skipped_checks
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner


class _Axis(NamedTuple):
    get_skip_reason: Callable[[Trace], str | None]
    get_variables: Callable[[Trace], dict[str, str]]
    changed_settings: tuple[str, ...]  # one of these must then differ in the run's environment
    hint: str  # for a divergence that has no cause
    strictness: Strictness = Strictness.ROUNDING


def _reads_core_count(trace: Trace) -> bool:
    return any(use.source == Source.CORE_COUNT for use in trace.observed_sources)


def _get_threads_skip_reason(trace: Trace) -> str | None:
    counts = {trace.environment.get(f"{name} threads", "1") for name in ("torch", "jax")}
    is_variable = counts != {"1"} or (_reads_core_count(trace) and os.cpu_count() != 1)
    return None if is_variable else "the script has only one thread here"


def _get_jit_skip_reason(trace: Trace) -> str | None:
    if RunFlag.COMPILED_LOOP in trace.flags:
        return "the loop itself is compiled, so its steps cannot be matched with eager ones"
    return None if RunFlag.COMPILED in trace.flags else "the script compiles no step"


def _get_other_device_count(trace: Trace) -> dict[str, str]:
    count = 2 if trace.environment["jax devices"] == "1" else 1
    return {"JAX_NUM_CPU_DEVICES": str(count)}


AXES = {
    "threads": _Axis(
        _get_threads_skip_reason,
        lambda _: {},
        ("torch threads", "jax threads"),
        "look for a seed or a split of the data that follows the number of threads or cores",
    ),
    "isa": _Axis(
        lambda _: None if os.uname().machine == "x86_64" else "it can be varied only on x86-64",
        lambda _: {
            "ATEN_CPU_CAPABILITY": "default",
            "ONEDNN_MAX_CPU_ISA": "SSE41",
            "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
            "XLA_FLAGS": "--xla_cpu_max_isa=SSE4_2",
        },
        ("torch instruction set", "xla flags"),
        "look for a step that magnifies rounding, such as a threshold, a sort or an inverse",
    ),
    "device-count": _Axis(
        lambda trace: None if "jax" in trace.environment else "the script does not use JAX",
        _get_other_device_count,
        ("jax devices",),
        "look for a batch size or a key that follows the number of devices",
        Strictness.RESHAPED,
    ),
    "jit": _Axis(
        _get_jit_skip_reason,
        lambda _: {"JAX_DISABLE_JIT": "1", "TORCHDYNAMO_DISABLE": "1"},
        ("jax_disable_jit", "torch.compile"),
        "look for a NumPy draw, or other host state, that is frozen when the step is traced",
        Strictness.RESHAPED,
    ),
}


def check_axis(name: str, runner: SubprocessRunner, reference: Side) -> Check:
    axis, base = AXES[name], reference.plain
    if reason := axis.get_skip_reason(base):
        return create_skipped_checks(reason, name)[0]
    run_config = replace(
        reference.run_config, use_one_core=name == "threads", limit_first_step=False
    )

    def start_run(run_config: RunConfig) -> Trace:
        thread_count = int(base.environment.get("torch threads", "1"))
        run_config = replace(run_config, reference_thread_count=thread_count)
        return runner.run(name, run_config, axis.get_variables(base))

    other = start_run(run_config)
    has_changed = any(
        other.environment.get(key) != base.environment.get(key) for key in axis.changed_settings
    )
    if not (has_changed or other.failure or (run_config.use_one_core and _reads_core_count(base))):
        return create_skipped_checks("the script overrides this setting", name)[0]
    candidate = Side(other, run_config, start_run)
    check = CrossDeviceAnalyzer(name, reference, candidate, axis.strictness).check()
    is_unexplained = check.verdict is Verdict.DIVERGED and not check.causes
    return replace(check, notes=(*check.notes, axis.hint)) if is_unexplained else check
