"""Search among changes, of which some combinations cannot be tested."""

import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

_Change = TypeVar("_Change")
_MAX_EXPERIMENT_COUNT = 200


def bisect_with_gaps(low: int, high: int, is_good: Callable[[int], bool | None]) -> tuple[int, int]:
    """A good index and a later bad one, with only untestable ones, given as None, between them."""
    untested = list(range(low + 1, high))
    while untested:
        index = untested.pop(len(untested) // 2)
        if (outcome := is_good(index)) is not None:
            low, high = (index, high) if outcome else (low, index)
            untested = [other for other in untested if low < other < high]
    return low, high


def minimize_changes(
    changes: Sequence[_Change], is_sufficient: Callable[[list[_Change]], bool | None]
) -> list[_Change]:
    """A sufficient subset from which no one change can be dropped. All must be sufficient."""

    @functools.cache
    def test(indices: tuple[int, ...]) -> bool | None:
        has_budget = test.cache_info().currsize < _MAX_EXPERIMENT_COUNT
        return is_sufficient([changes[index] for index in indices]) if has_budget else None

    # Usually one change is the cause: if one half runs and is not enough, it is in the other.
    suspects = required = tuple(range(len(changes)))
    while len(suspects) > 1:
        half, other_half = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        if (outcome := test(half)) is None:
            break
        suspects, required = (half, half) if outcome else (other_half, required)
    if suspects != required and test(suspects):
        required = suspects
    part_count = 2
    while len(required) > 1:
        bounds = [len(required) * index // part_count for index in range(part_count + 1)]
        spans = list(pairwise(bounds))
        if part := next(filter(test, (required[a:b] for a, b in spans)), None):
            required, part_count = part, 2
        elif rest := next(filter(test, (required[:a] + required[b:] for a, b in spans)), None):
            required, part_count = rest, max(2, part_count - 1)
        elif part_count < len(required):
            part_count = min(2 * part_count, len(required))
        else:
            break
    return [changes[index] for index in required]
