"""Compare two complete traces, and give the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.comparison.alignment import Strictness, get_present_entry, pair_step
from jaxcheck_runtime.comparison.changed_results import compare_changed_results
from jaxcheck_runtime.comparison.precision import get_precision
from jaxcheck_runtime.comparison.results import ResultComparison, compare_results
from jaxcheck_runtime.protocol.trace import EVIDENCE, Pair, Role, RunFlag, Trace
from jaxcheck_runtime.report import Check, Coverage, Difference, Divergence, Verdict

if TYPE_CHECKING:
    from jaxcheck_runtime.comparison.tolerance import ToleranceChecker

_MAX_DIFFERENCE_COUNT = 10_000
_ROLE_ORDER = {role: index for index, role in enumerate(Role)}


def compare_traces(
    name: str,
    first: Trace,
    second: Trace,
    strictness: Strictness = Strictness.EXACT,
    controls: Sequence[tuple[Trace, Trace]] = (),
) -> Check:
    """A run that was halted is compared as far as it went.

    Each of `controls` is a run with its perturbed counterpart, from which tolerances are derived.
    """
    if unusable := _check_usable(name, first, second):
        return unusable
    have_ended = first.has_ended and second.has_ended
    ranks = sorted(first.ranks.keys() & second.ranks.keys())
    step_count = (max if have_ended else min)(first.steps, second.steps) if first.has_steps else 0
    epoch_steps = first.ranks[ranks[0]].epoch_steps if ranks else []
    coverage = Coverage(have_ended, sum(step <= step_count for step in epoch_steps))
    check = Check(
        name,
        Verdict.IDENTICAL,
        steps=step_count,
        ranks=len(ranks) or 1,
        compared="state" if first.has_steps else "outputs",
        step_at=first.step_location and call_stack.format_location(first.step_location),
        coverage=coverage,
        setup=first.environment | {"precision": get_precision(first)},
    )
    if strictness is not Strictness.EXACT:
        precision = get_precision(first), get_precision(second)
        changes = find_changes(first.environment, second.environment)
        changes |= {"precision": precision} if precision[0] != precision[1] else {}
        check = replace(check, environment=changes, precision=precision)
    if _lacks_processes_of(first, second) or _lacks_processes_of(second, first):
        reason = f"one run has {_describe_ranks(first)}, and the other {_describe_ranks(second)}"
        return replace(check, verdict=Verdict.DIVERGED, reason=reason)
    check = _compare_state(check, first, second, strictness, controls)
    is_refactored = strictness is Strictness.REFACTORED
    if first.has_results and check.agrees and (is_refactored or strictness is Strictness.EXACT):
        if is_refactored:
            results = compare_changed_results(first, second, controls)
        else:
            results = compare_results(first, second)
        other_count = results.result_count - results.evaluation_count
        coverage = replace(coverage, evaluations=results.evaluation_count, results=other_count)
        check = replace(check, coverage=coverage)
        if divergence := _describe_result_divergence(results):
            return replace(check, verdict=Verdict.DIVERGED, first_divergence=divergence)
    if not (ranks or coverage.evaluations):
        return Check(name, Verdict.INCONCLUSIVE, reason="no tensor work was seen")
    return check


def _check_usable(name: str, first: Trace, second: Trace) -> Check | None:
    if probe_error := first.probe_error or second.probe_error:
        return Check(name, Verdict.INCONCLUSIVE, reason=probe_error)
    if failure := first.failure or second.failure:
        notes = () if first.failure else ("the first run did not fail",)
        return Check(name, Verdict.FAILED, reason=failure.message, error=failure, notes=notes)
    if unrecorded := first.unrecorded or second.unrecorded:
        return Check(name, Verdict.INCONCLUSIVE, reason=unrecorded[0])
    return None


def _lacks_processes_of(trace: Trace, other: Trace) -> bool:
    if trace.ranks and other.ranks and trace.has_steps != other.has_steps:
        return True
    # A run that was stopped may not have reached its next stage.
    return RunFlag.STOPPED not in trace.flags and not other.ranks.keys() <= trace.ranks.keys()


def _describe_ranks(trace: Trace) -> str:
    if not trace.ranks:
        return "no tensor work"
    return f"{'steps' if trace.has_steps else 'only outputs'} on ranks {sorted(trace.ranks)}"


def find_changes(first: dict[str, str], second: dict[str, str]) -> dict[str, tuple[str, str]]:
    both = {name: (first.get(name, "-"), second.get(name, "-")) for name in sorted(first | second)}
    return {name: values for name, values in both.items() if values[0] != values[1]}


def _compare_state(
    check: Check,
    first: Trace,
    second: Trace,
    strictness: Strictness,
    controls: Sequence[tuple[Trace, Trace]],
) -> Check:
    differences: list[Difference] = []
    divergences: list[Divergence] = []
    unused_inputs: dict[str, None] = {}
    for rank in sorted(first.ranks.keys() & second.ranks.keys()):
        checker = None
        if first.has_values and second.has_values:
            from jaxcheck_runtime.comparison.tolerance import ToleranceChecker  # imports NumPy

            checker = ToleranceChecker((first, second), controls, rank)
            if not checker.can_judge:
                reason = (
                    "the script magnifies rounding so much that it would hide any other difference"
                )
                return replace(check, verdict=Verdict.INCONCLUSIVE, reason=reason)
        nan_step, has_diverged = first.ranks[rank].nan_step, False
        for step, pairs, step_differences in _iter_differences(
            first, second, rank, strictness, checker
        ):
            roles = {get_present_entry(pair).role for pair in pairs}
            if strictness is Strictness.RESHAPED and step == 1 and roles <= set(EVIDENCE):
                reason = "the two runs have no training state of the same name"
                return Check(check.name, Verdict.INCONCLUSIVE, reason=reason)
            # Weights that are NaN stay equal whatever they are given.
            inputs_count = nan_step is not None and step >= nan_step
            if not inputs_count and all(item.role in EVIDENCE for item in step_differences):
                unused_inputs |= dict.fromkeys(item.tensor for item in step_differences)
                continue
            beyond_tolerance = [item for item in step_differences if not item.is_rounding]
            if beyond_tolerance and not has_diverged:
                divergences.append(_describe_divergence(beyond_tolerance, pairs))
                has_diverged = True
            differences += step_differences[: max(0, _MAX_DIFFERENCE_COUNT - len(differences))]
            if has_diverged and len(differences) == _MAX_DIFFERENCE_COUNT:
                break
    if divergences:
        earliest = min(divergences, key=lambda item: (item.step, _ROLE_ORDER[Role(item.role)]))
        check = replace(check, verdict=Verdict.DIVERGED, first_divergence=earliest)
    elif differences:
        check = replace(check, verdict=Verdict.CLOSE)
    elif unused_inputs:
        note = (
            f"{', '.join(unused_inputs)} went into a step and differed, but changed nothing in it"
        )
        check = replace(check, notes=(note,))
    return replace(check, differences=tuple(differences))


def _iter_differences(
    first: Trace,
    second: Trace,
    rank: int,
    strictness: Strictness,
    checker: "ToleranceChecker | None",
) -> Iterator[tuple[int, list[Pair], list[Difference]]]:
    logs = first.ranks[rank].steps, second.ranks[rank].steps
    judgements = None
    common_count = min(map(len, logs))
    has_other_limit = len(logs[0]) != len(logs[1]) or first.has_ended != second.has_ended
    for index in range(common_count):
        pairs, unequal = pair_step(*logs, index, strictness)
        if index == common_count - 1 and has_other_limit:  # a last step has extra entries
            unequal = [pair_index for pair_index in unequal if all(pairs[pair_index])]
        if not (unequal or pairs):
            continue
        if checker and unequal and judgements is None:
            judgements = checker.judge(strictness)
        measures = judgements[index] if judgements else {}
        differences = [
            Difference(index + 1, entry.name, entry.role, rank, *measures.get(pair_index, ()))
            for pair_index in unequal
            if (entry := get_present_entry(pairs[pair_index]))
        ]
        if strictness is Strictness.EXACT:
            differences = [replace(item, is_rounding=False) for item in differences]
        yield index + 1, pairs, sorted(differences, key=lambda item: _ROLE_ORDER[Role(item.role)])
    shorter = first if len(logs[0]) == common_count else second
    if len(logs[0]) != len(logs[1]) and shorter.has_ended:
        step = common_count + 1
        yield step, [], [Difference(step, "the number of steps", Role.RESULT, rank)]


def _describe_divergence(differences: list[Difference], pairs: list[Pair]) -> Divergence:
    entries = map(get_present_entry, pairs)
    weights = {entry.name for entry in entries if entry.role == Role.PARAMETER}
    differing = {item.tensor for item in differences if item.role == Role.PARAMETER}
    first = differences[0]
    return Divergence(
        first.step, first.tensor, first.rank, first.role, len(differing), len(weights)
    )


def _describe_result_divergence(results: ResultComparison) -> Divergence | None:
    if not results.first_mismatch:
        return None
    result, counterpart = results.first_mismatch
    excerpts = (result.excerpt, counterpart.excerpt if counterpart else "")
    return Divergence(
        result.step,
        "a number" if result.role == Role.PRINTED else result.excerpt,
        result.rank or 0,
        result.role,
        at=call_stack.format_location(result.location),
        excerpts=excerpts if result.role == Role.PRINTED or not counterpart else (),
    )
