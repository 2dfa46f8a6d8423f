"""Check that a script repeats on the accelerator, and agrees with the CPU."""

import functools
from dataclasses import replace

from jaxcheck_runtime.checks.coverage import DrawFinder, report_unreached_draws
from jaxcheck_runtime.checks.repeat import check_repeat
from jaxcheck_runtime.checks.replicas import check_replicas
from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.diagnosis.cross_device import CrossDeviceAnalyzer, Side
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RunFlag, Trace
from jaxcheck_runtime.report import (
    ACCELERATOR_CHECKS,
    ACCELERATOR_REPEAT,
    CPU_VS_ACCELERATOR,
    Check,
    Verdict,
    create_skipped_checks,
)
from jaxcheck_runtime.runners.base import Runner

NO_ACCELERATOR = "no accelerator found"
NOT_REPEATABLE = "the script does not repeat on the CPU, so another difference would prove nothing"


def check_accelerator(
    runner: Runner,
    cpu_config: RunConfig,
    cpu: Trace | None,
    cpu_repeat: Check,
    find_unseeded_draws: DrawFinder = lambda _: (),
) -> list[Check]:
    """`cpu` is None if the script was not checked on the CPU."""
    run_config = replace(cpu_config, hide_accelerator=False, limit_first_step=False)
    first = runner.run(ACCELERATOR_REPEAT, run_config)
    if RunFlag.ACCELERATOR_FOUND not in first.flags and first.devices <= {"cpu"}:
        if not (first.failure and (cpu_repeat.agrees or cpu is None)):
            return create_skipped_checks(NO_ACCELERATOR, *ACCELERATOR_CHECKS)
    elif first.devices <= {"cpu"} and not first.failure:
        return create_skipped_checks("the script stayed on the CPU", *ACCELERATOR_CHECKS)
    second = (
        first if first.failure else runner.run(ACCELERATOR_REPEAT, replace(run_config, variant=1))
    )
    repeat = check_repeat(ACCELERATOR_REPEAT, runner, run_config, (first, second))
    if cpu is None:
        return [
            report_unreached_draws(repeat, first, find_unseeded_draws),
            *create_skipped_checks(cpu_repeat.reason or "", CPU_VS_ACCELERATOR),
            *([] if first.failure else check_replicas(first)),
        ]
    if first.failure:
        return [
            repeat,
            *create_skipped_checks("the script failed on the accelerator", CPU_VS_ACCELERATOR),
        ]
    if cpu.failure:
        reason = (
            f"not portable: it runs on the accelerator, but not on the CPU: {cpu.failure.message}"
        )
        return [repeat, Check(CPU_VS_ACCELERATOR, Verdict.FAILED, reason=reason, error=cpu.failure)]
    if not cpu_repeat.agrees:
        return [repeat, *create_skipped_checks(NOT_REPEATABLE, CPU_VS_ACCELERATOR)]
    start_run = functools.partial(runner.run, CPU_VS_ACCELERATOR)
    sides = Side(cpu, cpu_config, start_run), Side(first, run_config, start_run)
    return [repeat, CrossDeviceAnalyzer(CPU_VS_ACCELERATOR, *sides, Strictness.ROUNDING).check()]
