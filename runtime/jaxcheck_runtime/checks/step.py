"""Check one step function in the caller's process."""

from jaxcheck_runtime.checks.accelerator import NO_ACCELERATOR, check_accelerator
from jaxcheck_runtime.checks.repeat import check_repeat
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.report import ACCELERATOR_CHECKS, CPU_REPEAT, Report, create_skipped_checks
from jaxcheck_runtime.runners.in_process.runner import InProcessRunner
from jaxcheck_runtime.runners.in_process.step_function import StepFunction


def check_step_function(call: StepFunction) -> Report:
    runner = InProcessRunner(call)
    run_config = RunConfig(1, hide_accelerator=True, record_samples=runner.accelerators is not None)
    runs = runner.run_twice(CPU_REPEAT, run_config)
    repeat = check_repeat(CPU_REPEAT, runner, run_config, runs)
    if runner.accelerators:
        return Report((repeat, *check_accelerator(runner, run_config, runs[0], repeat)))
    return Report((repeat, *create_skipped_checks(NO_ACCELERATOR, *ACCELERATOR_CHECKS)))
