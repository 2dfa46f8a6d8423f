"""Make the runs that a stored trace holds."""

from dataclasses import replace

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.comparison.precision import get_perturbation
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RankTrace, Role, RunFlag, Trace
from jaxcheck_runtime.runners.base import Runner


def record_trace(runner: Runner, steps: int, with_control: bool) -> Trace:
    run_config = RunConfig(steps, set_hash_seed=False, record_samples=True)
    trace = runner.run("record", run_config)
    entries = (entry for rank in trace.ranks.values() for entry in rank.steps[0])
    has_weights = any(entry.role == Role.PARAMETER for entry in entries)
    if trace.failure or trace.probe_error or not (with_control and has_weights):
        return trace
    run_config = replace(run_config, anchor_weights=True)
    anchored = runner.run("record, from the initial weights", run_config)
    # The control run of a script that does not repeat would excuse any difference.
    if compare_traces(
        "", _get_first_step(trace), _get_first_step(anchored), Strictness.ROUNDING
    ).agrees:
        run_config = replace(run_config, perturbation=get_perturbation(trace))
        control = runner.run("record, control run", run_config)
        if not (control.failure or control.probe_error):
            return replace(trace, anchored=anchored, control=control)
    return trace


def _get_first_step(trace: Trace) -> Trace:
    ranks = {index: RankTrace([rank.steps[0]]) for index, rank in trace.ranks.items()}
    return replace(trace, ranks=ranks, flags=trace.flags | {RunFlag.HALTED})
