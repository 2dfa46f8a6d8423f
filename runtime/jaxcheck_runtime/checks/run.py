"""Decide which runs to make of a script, and turn them into a report."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace

from jaxcheck_runtime.checks.accelerator import NO_ACCELERATOR, NOT_REPEATABLE, check_accelerator
from jaxcheck_runtime.checks.axes import check_axis
from jaxcheck_runtime.checks.cache import CACHE, check_cache
from jaxcheck_runtime.checks.coverage import DrawFinder, report_unreached_draws
from jaxcheck_runtime.checks.repeat import check_repeat
from jaxcheck_runtime.checks.replicas import check_replicas
from jaxcheck_runtime.diagnosis.cross_device import Side
from jaxcheck_runtime.introspection import platform_info
from jaxcheck_runtime.paths import get_outermost_paths
from jaxcheck_runtime.protocol.run_config import DEFAULT_MAX_SECONDS, RunConfig
from jaxcheck_runtime.protocol.trace import RunFlag
from jaxcheck_runtime.report import (
    ACCELERATOR_CHECKS,
    CPU_REPEAT,
    Check,
    Report,
    Verdict,
    create_skipped_checks,
)
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.sandbox.selection import UNENFORCED


def create_run_config(steps: int | None, max_seconds: float | None) -> RunConfig:
    """With `steps`, only the training state of that many steps is compared."""
    return RunConfig(
        steps,
        hide_accelerator=True,
        set_hash_seed=os.getenv("PYTHONHASHSEED", "") in ("", "random"),
        max_seconds=max_seconds or (None if steps else DEFAULT_MAX_SECONDS),
        record_results=not steps,
        stop_at_divergence=not steps,
    )


def check_target(
    runner: SubprocessRunner,
    run_config: RunConfig,
    axes: Sequence[str] = (),
    find_unseeded_draws: DrawFinder = lambda _: (),
    device: str | None = None,
) -> list[Check]:
    """`device` limits the checks to "cpu" or "accelerator"."""

    def check_without_cpu(reason: str) -> list[Check]:
        (skipped,) = create_skipped_checks(reason, CPU_REPEAT)
        checks = check_accelerator(runner, run_config, None, skipped, find_unseeded_draws)
        return [skipped, *checks, *create_skipped_checks(reason, *axes)]

    if device == "accelerator":
        return check_without_cpu("only the accelerator was asked for")
    import_paths = runner.target.interpreter.import_paths
    may_accelerate = device != "cpu" and platform_info.may_have_accelerator(import_paths)
    limited_config = replace(
        run_config, limit_first_step=may_accelerate and bool(run_config.max_seconds)
    )
    runs = runner.run_twice(CPU_REPEAT, limited_config)
    if limited_config.limit_first_step and any(RunFlag.TOO_SLOW in run.flags for run in runs):
        reason = f"the CPU took no step in {run_config.max_seconds:g} s; see --max-time"
        checks = check_without_cpu(reason)
        if checks[1].verdict is not Verdict.SKIPPED:
            return checks
        may_accelerate, runs = False, runner.run_twice(CPU_REPEAT, run_config)
    cpu = runs[0]
    if other_devices := ", ".join(sorted(cpu.devices - {"cpu"})):
        reason = (
            f"the script used {other_devices} although it was hidden, so nothing ran on the CPU"
        )
        repeat = Check(CPU_REPEAT, Verdict.INCONCLUSIVE, reason=reason)
    else:
        repeat = check_repeat(CPU_REPEAT, runner, run_config, runs)
    checks = [report_unreached_draws(repeat, cpu, find_unseeded_draws)]
    if may_accelerate and RunFlag.ACCELERATOR_BUILD in cpu.flags:
        checks += check_accelerator(runner, run_config, cpu, repeat)
    else:
        reason = "only the CPU was asked for" if device == "cpu" else NO_ACCELERATOR
        checks += create_skipped_checks(reason, *ACCELERATOR_CHECKS)
    checks += [] if cpu.failure else check_replicas(cpu)
    reference = Side(cpu, run_config, functools.partial(runner.run, "the reference for --across"))
    for axis in axes:
        if repeat.agrees and axis == CACHE:
            checks.append(check_cache(runner, run_config))
        elif repeat.agrees:
            checks.append(check_axis(axis, runner, reference))
        else:
            checks += create_skipped_checks(NOT_REPEATABLE, axis)
    return checks


def create_report(checks: Sequence[Check], runner: SubprocessRunner) -> Report:
    warning = "the runs had no sandbox: writes by native code and other programs may have been real"
    warnings = (warning,) if runner.launcher.backend == UNENFORCED else ()
    return Report(
        tuple(checks),
        get_outermost_paths(runner.outside_writes),
        warnings,
        tuple(sorted(runner.blocked_uploads)),
    )
