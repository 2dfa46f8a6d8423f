"""Pair the tensors of two versions of a program, whose names and order may have changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from jaxcheck_runtime.protocol.trace import EVIDENCE, Entry, Pair, Role

# A refactor can move work into or out of the model, and so change what it takes and returns.
_IGNORED_ROLES = (Role.INPUT, Role.FORWARD)
# Only the last value of each counts: accumulation returns it once for each micro-batch.
_STATE_ROLES = (Role.PARAMETER, Role.OPTIMIZER)
_PRIMARY_ROLES = (Role.PARAMETER, Role.OUTPUT, Role.WATCHED)
_COMPARED_ELEMENT_COUNT = 64

_Sides = tuple[list[Entry], list[Entry]]


def pair_by_content(reference: Sequence[Entry], candidate: Sequence[Entry]) -> list[Pair]:
    """A tensor that one version lacks, such as an added metric, is no difference by itself."""
    groups: dict[tuple[str, int], _Sides] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((reference, candidate)):
        for entry in _select_entries(entries):
            groups[entry.role, entry.size][side].append(entry)
    pairs: list[Pair] = []
    unpaired: _Sides = [], []
    for (role, _), (left, right) in groups.items():
        pairs += _take_equal(left, right)
        # One loss and the losses of its micro-batches do not correspond.
        if len(left) == len(right) or role == Role.PARAMETER:
            pairs += _take_nearest(left, right)
        if role in _PRIMARY_ROLES:
            unpaired[0].extend(left)
            unpaired[1].extend(right)
    roles = {pair[0].role for pair in pairs if pair[0]}
    if roles <= set(EVIDENCE):
        unpaired = _select_entries(reference), _select_entries(candidate)
    elif Role.LOSS in roles or not all(unpaired):  # a weight that changed shape shows in the loss
        return pairs
    return [*pairs, *((x, None) for x in unpaired[0]), *((None, x) for x in unpaired[1])]


def _select_entries(entries: Sequence[Entry]) -> list[Entry]:
    selected = {
        (entry.role, entry.slot or entry.name) if entry.role in _STATE_ROLES else index: entry
        for index, entry in enumerate(entries)
        if entry.role not in _IGNORED_ROLES
    }
    return list(selected.values())


def _take_equal(left: list[Entry], right: list[Entry]) -> Iterator[Pair]:
    """Remove from both lists the entries that are equal, and yield them."""
    by_digest = defaultdict(list)
    for entry in right:
        by_digest[entry.dtype, entry.digest].append(entry)
    for entry in list(left):
        if counterparts := by_digest[entry.dtype, entry.digest]:
            counterpart = min(counterparts, key=lambda other: other.name != entry.name)
            for entries, taken in (
                (counterparts, counterpart),
                (right, counterpart),
                (left, entry),
            ):
                entries.remove(taken)
            yield entry, counterpart._replace(shape=entry.shape)


def _take_nearest(left: list[Entry], right: list[Entry]) -> Iterator[Pair]:
    """By their values if those were kept, then by name, and then in order."""
    distances = _compute_distances(left, right)
    candidates = sorted(
        (distances[i][j], left[i].name != right[j].name, i, j)
        for i in range(len(left))
        for j in range(len(right))
    )
    remaining = dict(enumerate(left)), dict(enumerate(right))
    matches = []
    for _, _, i, j in candidates:
        if i in remaining[0] and j in remaining[1]:
            matches.append((i, remaining[0].pop(i), remaining[1].pop(j)))
    left[:], right[:] = remaining[0].values(), remaining[1].values()
    for _, entry, counterpart in sorted(matches):
        yield entry, counterpart._replace(shape=entry.shape)


def _compute_distances(left: list[Entry], right: list[Entry]) -> list[list[float]]:
    if len(left) * len(right) <= 1 or not all(entry.sample for entry in (*left, *right)):
        return [[0.0] * len(right)] * len(left)
    import numpy as np

    from jaxcheck_runtime.protocol.element_arrays import convert_to_floats, decode_elements

    count = min(_COMPARED_ELEMENT_COUNT, left[0].size)
    first, second = (
        np.array(
            [convert_to_floats(decode_elements(x.sample, x.dtype)[:count], x.dtype) for x in side]
        )
        for side in (left, right)
    )
    with np.errstate(all="ignore"):
        return [np.nan_to_num(abs(second - row).sum(axis=1), nan=np.inf).tolist() for row in first]
