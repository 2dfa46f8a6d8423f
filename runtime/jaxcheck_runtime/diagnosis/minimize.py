"""Find a minimal sufficient subset of candidates, in as few experiments as their order allows."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

_Candidate = TypeVar("_Candidate")


def minimize_candidates(
    candidates: Sequence[_Candidate],
    is_sufficient: Callable[[list[_Candidate]], bool],
    min_size: int = 1,
) -> list[_Candidate]:
    """A sufficient subset with no redundant member, or [] if all candidates are insufficient.

    The last element of the shortest sufficient prefix is required. It is kept while the search
    repeats among those before it. No prefix shorter than `min_size` is tried at first.
    """
    required: list[_Candidate] = []
    while not (required and is_sufficient(required)):
        length = _find_shortest_prefix(candidates, required, is_sufficient, min_size)
        if length is None:
            return []
        required.insert(0, candidates[length - 1])
        candidates, min_size = candidates[: length - 1], 1
    # One override may only compensate for another, as for the two readings of a duration.
    for candidate in required[:]:
        if (rest := [other for other in required if other != candidate]) and is_sufficient(rest):
            required = rest
    return required


def _find_shortest_prefix(
    candidates: Sequence[_Candidate],
    required: list[_Candidate],
    is_sufficient: Callable[[list[_Candidate]], bool],
    min_size: int,
) -> int | None:
    def is_long_enough(length: int) -> bool:
        return is_sufficient([*candidates[:length], *required])

    max_size, insufficient_size = len(candidates), min_size - 1
    for length in sorted(
        {min(max_size, size) for size in (min_size, min_size + 1, min_size + 3, max_size)}
    ):
        if length > insufficient_size and is_long_enough(length):
            return bisect_left(range(length), True, lo=insufficient_size + 1, key=is_long_enough)
        insufficient_size = length
    return None
