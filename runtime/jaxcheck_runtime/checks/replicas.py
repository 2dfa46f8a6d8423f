"""Find replicas of a model that start with equal weights and drift apart."""

from collections.abc import Iterator, Sequence

from jaxcheck_runtime.protocol.trace import Entry, Role, RunFlag, Trace
from jaxcheck_runtime.report import Check, Divergence, Verdict

_ADVICE = (
    "average every gradient across replicas: keep all trained modules inside "
    "DistributedDataParallel and call the wrapper, or apply jax.lax.pmean"
)


def check_replicas(trace: Trace) -> list[Check]:
    """A check only if there is a drift to report."""
    if not trace.has_steps or RunFlag.MULTI_STAGE in trace.flags:
        return []
    logs = [rank.steps for rank in trace.ranks.values()]
    drifts = _iter_rank_drifts(logs, RunFlag.DATA_PARALLEL in trace.flags) if logs[1:] else ()
    drift = next(iter(drifts), None) or next(_iter_device_drifts(logs[0]), None)
    if not drift:
        return []
    reason = f"{drift.tensor} starts equal on all replicas, and differs after step {drift.step}"
    return [
        Check("replicas", Verdict.DIVERGED, reason=reason, first_divergence=drift, notes=(_ADVICE,))
    ]


def _get_entries(step: Sequence[Entry], role: Role) -> dict[str, Entry]:
    return {entry.name: entry for entry in step if entry.role == role}


def _get_common_digests(steps: Sequence[Sequence[Entry]], role: Role) -> dict[str, str]:
    first, *others = (_get_entries(step, role) for step in steps)
    return {
        name: entry.digest
        for name, entry in first.items()
        if all(name in other and other[name].digest == entry.digest for other in others)
    }


def _iter_rank_drifts(
    logs: list[Sequence[Sequence[Entry]]], is_data_parallel: bool
) -> Iterator[Divergence]:
    initial = _get_common_digests([log[0] for log in logs], Role.INITIAL)
    for step_number, steps in enumerate(zip(*logs, strict=False), 1):
        common = _get_common_digests(steps, Role.PARAMETER)
        updated = _get_entries(steps[0], Role.PARAMETER)
        drifted = [name for name in initial if name in updated and name not in common]
        # Ranks that share no update at all may train an ensemble, or the stages of a pipeline.
        shares_updates = any(digest != initial.get(name, digest) for name, digest in common.items())
        if drifted and (is_data_parallel or shares_updates):
            yield Divergence(step_number, drifted[0], 0, Role.PARAMETER, len(drifted), len(updated))


def _iter_device_drifts(log: Sequence[Sequence[Entry]]) -> Iterator[Divergence]:
    """The equal copies that `pmap` keeps are recorded as one, and copies that differ as a stack."""
    initial = _get_entries(log[0], Role.INITIAL)
    for name, entry in _get_entries(log[0], Role.PARAMETER).items():
        start = initial.get(name)
        if start and entry.size > start.size and entry.size == entry.shape[0] * start.size:
            yield Divergence(1, name, 0, Role.PARAMETER)
