"""Compare two recorded traces, for which no rerun can be made."""

from dataclasses import replace

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.comparator import compare_traces, find_changes
from jaxcheck_runtime.protocol.trace import Trace
from jaxcheck_runtime.report import Check, Verdict


def compare_stored_traces(first: Trace, second: Trace) -> Check:
    notes = []
    if first.steps != second.steps and not min(first, second, key=lambda x: x.steps).has_ended:
        notes.append(f"the traces were recorded for {first.steps} and {second.steps} steps")
    check = compare_traces("compare", first, second, Strictness.ROUNDING)
    if check.differences and not check.environment and first.devices == second.devices:
        # On the same hardware and settings this is a repeat, in which no bit may differ.
        if check.verdict is Verdict.CLOSE:
            notes.append(
                "the difference is as small as rounding, but the environments are the same"
            )
        exact = compare_traces("compare", first, second)
        check = replace(check, verdict=exact.verdict, first_divergence=exact.first_divergence)
    elif check.differences and first.anchored and second.anchored:
        controls = [
            (run.anchored, run.control) for run in (first, second) if run.anchored and run.control
        ]
        anchored = compare_traces(
            "compare", first.anchored, second.anchored, Strictness.ROUNDING, controls
        )
        check = check if anchored.verdict is Verdict.IDENTICAL else anchored
    elif check.verdict is Verdict.CLOSE and first.has_steps:
        notes.append("a trace has no control run, so the tolerance is a wide default")
    if check.verdict is Verdict.DIVERGED:
        notes.append("`jaxcheck run` finds the cause, if the script does not repeat on one machine")
    if check.environment is not None and first.provenance and second.provenance:
        changes = find_changes(first.provenance, second.provenance)
        check = replace(check, environment=changes | check.environment)
    return replace(check, notes=(*check.notes, *notes))
