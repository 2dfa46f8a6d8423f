"""Compare a resumed run with the steps that follow the checkpoint in an uninterrupted one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.protocol.trace import Entry, RankTrace, Role, Trace
from jaxcheck_runtime.report import Check, Verdict

_Steps = Sequence[Sequence[Entry]]


def _get_key(entry: Entry) -> object:
    """A restart changes the order in which JAX's programs are first seen, and their labels."""
    return entry.slot.partition(" ")[2] or (entry.role, entry.name)


class _CommonEntries(_Steps):
    """The entries of each step that the other run has too. A first step has extra ones."""

    def __init__(self, steps: _Steps, offset: int, other_steps: _Steps, other_offset: int) -> None:
        self._steps, self._offset = steps, offset
        self._other_steps, self._other_offset = other_steps, other_offset

    def __len__(self) -> int:
        return max(0, len(self._steps) - self._offset)

    def __getitem__(self, index: Any) -> Any:
        counts = Counter(map(_get_key, self._other_steps[index + self._other_offset]))
        entries = []
        for entry in self._steps[index + self._offset]:
            if counts[key := _get_key(entry)] and entry.role != Role.INITIAL:
                counts[key] -= 1
                entries.append(entry._replace(slot=repr(key)))
        return entries


def compare_resumed(name: str, straight: Trace, resumed: Trace, offset: int) -> Check:
    """`offset` is the number of steps before the checkpoint."""
    if resumed.failure or resumed.probe_error:
        return compare_traces(name, resumed, resumed)
    if not resumed.has_steps:
        reason = (
            f"the resumed run takes no step, but the uninterrupted one goes on after step {offset}"
        )
        return Check(name, Verdict.DIVERGED, reason=reason)
    views: tuple[dict[int, RankTrace], dict[int, RankTrace]] = {}, {}
    for rank in straight.ranks.keys() & resumed.ranks.keys():
        steps = straight.ranks[rank].steps, resumed.ranks[rank].steps
        if len(steps[0]) <= offset:  # another stage of the script
            continue
        views[0][rank] = RankTrace(_CommonEntries(steps[0], offset, steps[1], 0))
        views[1][rank] = RankTrace(_CommonEntries(steps[1], 0, steps[0], offset))
    first_step = views[0][min(views[0])].steps[0] if views[0] else []
    if all(entry.role == Role.INPUT for entry in first_step):
        return Check(
            name, Verdict.INCONCLUSIVE, reason="the two runs have no training state in common"
        )
    check = compare_traces(
        name, replace(straight, ranks=views[0]), replace(resumed, ranks=views[1])
    )
    if divergence := check.first_divergence:
        check = replace(check, first_divergence=replace(divergence, step=divergence.step + offset))
    return check
