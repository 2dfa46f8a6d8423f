"""The verdicts of the tolerance check on correct and defective models. Arguments select models.

Each side is run once, for 50 steps, and is judged on its first 3 steps and on all of them.
"""

import functools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from jaxcheck_runtime.checks.axes import AXES
from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.comparison.precision import get_perturbation
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RankTrace, Trace
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget

SCRIPTS = Path(__file__).resolve().with_name("architectures")
FRAMEWORKS = {
    **dict.fromkeys(("resnet-18", "gpt-2", "lstm", "mobilenet-v2", "bert"), "torch"),
    **dict.fromkeys(("resnet-8", "vit", "gru"), "jax"),
}
STEP_COUNTS = (3, 50)
ANCHORED = RunConfig(
    max(STEP_COUNTS), hide_accelerator=True, record_samples=True, anchor_weights=True
)


def run_model(
    runner: SubprocessRunner, model: str, defect: str, axis: str = "", perturbation: float = 0
) -> Trace:
    # One command for all cases, so that they are forked from one set of imports.
    Path(runner.target.command[-1]).write_text(f"{model} {defect}")
    run_config = replace(ANCHORED, use_one_core=axis == "threads", perturbation=perturbation)
    return runner.run("", run_config, AXES[axis].get_variables(Trace()) if axis else {})


def truncate(trace: Trace, step_count: int) -> Trace:
    return replace(
        trace, ranks={0: RankTrace([trace.ranks[0].steps[i] for i in range(step_count)])}
    )


def judge(reference: Trace, control: Trace, candidate: Trace) -> str:
    """The verdict at each length, with the largest ratio of an error to its tolerance."""
    if failure := reference.failure or candidate.failure:
        return f"failed: {failure.message}"
    outcomes = []
    for step_count in STEP_COUNTS:
        first, second, perturbed = (
            truncate(run, step_count) for run in (reference, candidate, control)
        )
        check = compare_traces("", first, second, Strictness.ROUNDING, [(first, perturbed)])
        measured = [item for item in check.differences if item.tolerance]
        worst = max(measured, key=lambda item: item.relative_error / item.tolerance, default=None)
        margin = f" {worst.relative_error / worst.tolerance:.2g} {worst.role}" if worst else ""
        outcomes.append(f"{check.verdict + margin:28}")
    return " ".join(outcomes)


def main(case_path: str) -> None:
    for name in sys.argv[1:] or FRAMEWORKS:
        script = SCRIPTS / f"with_{FRAMEWORKS[name]}.py"
        runner = SubprocessRunner(RunTarget.from_script(str(script), case_path))
        Path(case_path).write_text(f"{name} float32 none")
        runner.run("", RunConfig(1, hide_accelerator=True))  # from which the imports are learned
        for dtype in ("float32", "bfloat16"):
            run = functools.partial(run_model, runner, f"{name} {dtype}")
            reference = run("none")
            control = run("none", perturbation=get_perturbation(reference))
            cases = [("none", "isa"), *((d, "threads") for d in ("none", "row", "rate", "batch"))]
            for defect, axis in cases:
                outcome = judge(reference, control, run(defect, axis))
                print(f"{name:13}{dtype:9}{axis:8}{defect:6}{outcome}", flush=True)


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile() as case_file:
        main(case_file.name)
