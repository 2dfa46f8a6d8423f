"""Pair each tensor of a step with its counterpart in the other run."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from jaxcheck_runtime.comparison.content_pairing import pair_by_content
from jaxcheck_runtime.protocol.event_log import StepLog
from jaxcheck_runtime.protocol.trace import UNORDERED, Entry, Pair, Role

# Rounding can decide whether a copy is recognized, and compilation which calls are seen.
_UNSTABLE_ROLES = (Role.COPY, Role.FORWARD)


class Strictness(Enum):
    EXACT = auto()
    ROUNDING = auto()  # other hardware or settings: rounding is `close`
    RESHAPED = auto()  # and the program may be cut up otherwise, so only names pair tensors
    REFACTORED = auto()  # another version of the program, so only values pair tensors


def get_present_entry(pair: Pair) -> Entry:
    entry = pair[0] or pair[1]
    assert entry
    return entry


def pair_step(
    reference: Sequence[Sequence[Entry]],
    candidate: Sequence[Sequence[Entry]],
    index: int,
    strictness: Strictness,
) -> tuple[list[Pair], list[int]]:
    """The pairs of one step, and the indices of those that differ. An equal step has no pairs."""
    if (
        strictness in (Strictness.EXACT, Strictness.REFACTORED)
        and isinstance(reference, StepLog)
        and isinstance(candidate, StepLog)
        and reference.read_line(index) == candidate.read_line(index)
    ):
        return [], []
    pairs = pair_entries(reference[index], candidate[index], strictness)
    return pairs, [
        pair_index
        for pair_index, (left, right) in enumerate(pairs)
        if not (left and right and left.content == right.content)
    ]


def pair_entries(
    reference: Sequence[Entry], candidate: Sequence[Entry], strictness: Strictness
) -> list[Pair]:
    if strictness is Strictness.REFACTORED:
        return pair_by_content(reference, candidate)
    if strictness is Strictness.RESHAPED:
        return _pair_by_name(reference, candidate)
    if strictness is Strictness.EXACT:
        reference, candidate = (
            _drop_matched_unordered(reference, candidate),
            _drop_matched_unordered(candidate, reference),
        )
    left, right = _index_by_key(reference), _index_by_key(candidate)
    pairs = [(left.get(key), right.get(key)) for key in left | right]
    optional_roles = () if strictness is Strictness.EXACT else _UNSTABLE_ROLES
    return [
        pair for pair in pairs if all(pair) or get_present_entry(pair).role not in optional_roles
    ]


def _drop_matched_unordered(entries: Sequence[Entry], others: Sequence[Entry]) -> list[Entry]:
    """Drop each unordered entry whose content the other run has too, under whatever name."""
    unmatched_counts = Counter(entry.content for entry in others if entry.role in UNORDERED)
    kept = []
    for entry in entries:
        if entry.role in UNORDERED and unmatched_counts[entry.content]:
            unmatched_counts[entry.content] -= 1
        else:
            kept.append(entry)
    return kept


def _index_by_key(entries: Sequence[Entry]) -> dict[object, Entry]:
    seen: Counter[object] = Counter()
    keyed: dict[object, Entry] = {}
    for entry in entries:
        key = entry.slot or (entry.role, entry.name)
        seen[key] += 1
        keyed[key, seen[key]] = entry
    return keyed


def _pair_by_name(reference: Sequence[Entry], candidate: Sequence[Entry]) -> list[Pair]:
    """The last of each name. What has a row for each device changes size, and is left out."""
    left, right = (
        {
            (entry.role == Role.INITIAL, entry.name): entry
            for entry in entries
            if entry.role not in (Role.INPUT, Role.FORWARD)
        }
        for entries in (reference, candidate)
    )
    return [
        (left[key], right[key]._replace(shape=left[key].shape))
        for key in left
        if key in right and left[key].size == right[key].size
    ]
