"""Find the first result that differs between two runs."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from jaxcheck_runtime.protocol.trace import Result, Role, RunFlag, Trace


class ResultComparison(NamedTuple):
    result_count: int
    evaluation_count: int
    first_mismatch: tuple[Result, Result | None] | None  # and its counterpart, if it has one


def compare_results(first: Trace, second: Trace) -> ResultComparison:
    """The results of one line, in one step, are compared as a multiset: threads reorder them."""
    unmatched: tuple[dict[object, list[Result]], ...] = ({}, {})
    result_count = evaluation_count = 0
    for pair in zip_longest(first.results, second.results):
        for side, result in enumerate(pair):
            if result is None:
                continue
            key = _get_group(result), result.digest
            if counterparts := unmatched[1 - side].get(key):
                counterparts.pop()
                if not counterparts:
                    del unmatched[1 - side][key]
                result_count += 1
                evaluation_count += result.role == Role.EVALUATION
            else:
                unmatched[side].setdefault(key, []).append(result)
    groups: dict[object, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    for side in (0, 1):
        for results in unmatched[side].values():
            groups[_get_group(results[0])][side].extend(results)
    mismatches = (
        mismatch for group in groups.values() for mismatch in _iter_mismatch(*group, first, second)
    )
    first_mismatch = min(mismatches, key=_get_priority, default=None)
    return ResultComparison(result_count, evaluation_count, first_mismatch)


def _get_group(result: Result) -> object:
    return result.rank, result.step, result.role, result.location


def _get_priority(mismatch: tuple[Result, Result | None]) -> tuple[bool, bool, int]:
    """No timing can explain a model's output, so that comes first."""
    result, counterpart = mismatch
    return counterpart is None, result.role != Role.EVALUATION, result.step


def _iter_mismatch(
    left: list[Result], right: list[Result], first: Trace, second: Trace
) -> Iterator[tuple[Result, Result | None]]:
    """`left` and `right` are what remains of one group in each run."""
    result = (left or right)[0]
    is_left_complete, is_right_complete = _has_passed(first, result), _has_passed(second, result)
    if left and right and (result.is_ordered or (is_left_complete and is_right_complete)):
        yield result, right[0]
    # A thread or a worker that prefetches may be any number of results ahead.
    elif result.is_ordered and (is_right_complete if left else is_left_complete):
        yield result, None


def _has_passed(trace: Trace, result: Result) -> bool:
    """Whether the run has recorded all that it would in the result's step."""
    if RunFlag.STOPPED not in trace.flags:
        return trace.has_ended or result.is_ordered
    rank = trace.ranks.get(result.rank) if result.rank is not None else None
    return bool(rank and result.is_ordered and len(rank.steps) >= result.step)
