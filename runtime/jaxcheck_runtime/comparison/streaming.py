"""Compare steps as they arrive, so that two runs can be stopped at their first divergence."""

from collections import Counter
from collections.abc import Mapping, Sequence

from jaxcheck_runtime.comparison.alignment import Strictness, get_present_entry, pair_step
from jaxcheck_runtime.protocol.trace import EVIDENCE, Entry, Trace

StepLogs = Mapping[tuple[int, int], Sequence[Sequence[Entry]]]  # by process key


def get_step_logs(trace: Trace) -> StepLogs:
    return {rank.process_key: rank.steps for rank in trace.ranks.values() if trace.has_steps}


class StreamingComparator:
    """Either side may be a run in progress, or one that has finished."""

    def __init__(self, strictness: Strictness) -> None:
        self._strictness = strictness
        self._compared_counts: Counter[tuple[int, int]] = Counter()
        self._has_diverged = False

    def advance(self, reference: StepLogs, candidate: StepLogs) -> bool:
        """Compare the steps that both sides now have, and return whether any state has differed."""
        for key in reference.keys() & candidate.keys():
            logs = reference[key], candidate[key]
            while not self._has_diverged and self._compared_counts[key] < min(map(len, logs)):
                pairs, unequal = pair_step(*logs, self._compared_counts[key], self._strictness)
                roles = (get_present_entry(pairs[index]).role for index in unequal)
                self._has_diverged = any(role not in EVIDENCE for role in roles)
                self._compared_counts[key] += 1
        return self._has_diverged
