"""Compare a run that builds its caches with one that finds them."""

import time
from dataclasses import replace

from jaxcheck_runtime.call_stack import format_path
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.diagnosis import messages
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.report import Check, Verdict
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner

CACHE = "cache"


def check_cache(runner: SubprocessRunner, run_config: RunConfig) -> Check:
    """For a script that repeats, so that only the files can explain a difference."""
    # What the script prints about building its cache is no result.
    run_config = replace(run_config, record_results=False, new_files_since=time.time())
    cold, warm_runner = runner.keep_files(lambda keeper: keeper.run("building caches", run_config))
    warm = cold if cold.failure else warm_runner.run("finding caches", run_config)
    check = compare_traces(CACHE, cold, warm)
    if check.verdict is Verdict.IDENTICAL and not warm.file_reads:
        return replace(check, notes=("the second run was not seen to read a file of the first",))
    if check.verdict is not Verdict.DIVERGED:
        return check
    last_step = check.first_divergence.step if check.first_divergence else 1
    reads = [read for read in warm.file_reads if read.step <= last_step]
    proof = "two runs are identical unless one of them starts from the files that the other left"
    cause = messages.describe_cause(Source.CACHE_STATE, reads[0].location if reads else None, proof)
    notes = tuple(f"the second run read {format_path(read.path)}" for read in reads[:5])
    return replace(check, causes=(cause,), notes=notes)
