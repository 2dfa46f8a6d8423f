"""The outcome of a runtime check, as data."""

from dataclasses import dataclass

from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.string_enum import StrEnum
from jaxcheck_runtime.protocol.trace import EVIDENCE, Failure


class Verdict(StrEnum):
    """Worst first."""

    DIVERGED = "diverged"
    DUPLICATED = "duplicated"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    CLOSE = "close"
    IDENTICAL = "identical"
    DISTINCT = "distinct"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Divergence:
    step: int
    tensor: str
    rank: int = 0
    role: str = ""
    differing: int = 0  # how many of that step's weights differ
    weights: int = 0
    at: str | None = None  # the line of a result that differs
    excerpts: tuple[str, ...] = ()  # what each run printed there


@dataclass(frozen=True)
class Coverage:
    """How much of the script was compared, beside the number of steps."""

    ended: bool  # whether both runs reached the script's end
    epochs: int = 0  # of a DataLoader, counting one that had begun
    evaluations: int | None = None  # None if results were not compared, as with `--steps`
    results: int | None = None  # lines printed and values saved


@dataclass(frozen=True)
class Difference:
    """One tensor whose bits differ. The figures are there when its values were kept."""

    step: int
    tensor: str
    role: str
    rank: int = 0
    share: float | None = None
    max_ulps: int | None = None
    relative_error: float | None = None
    is_rounding: bool = False
    tolerance: float | None = None  # the largest relative error that is rounding


@dataclass(frozen=True)
class Cause:
    source: Source
    message: str
    help: str
    confirmed: bool = False
    proof: str | None = None
    path: str | None = None
    line: int | None = None
    code: str | None = None
    cell: int | None = None  # of a notebook, in which `line` then counts
    op: str | None = None
    commit: str | None = None


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    script: str | None = None  # when a report covers several
    steps: int | None = None
    ranks: int | None = None
    compared: str | None = None  # "state", or "outputs" where no step was recognised
    step_at: str | None = None  # the line that was taken for the step
    reason: str | None = None
    error: Failure | None = None
    first_divergence: Divergence | None = None
    causes: tuple[Cause, ...] = ()
    differences: tuple[Difference, ...] = ()
    arithmetic: Verdict | None = None  # with the same random numbers on both sides
    environment: dict[str, tuple[str, str]] | None = None  # the settings that differ
    notes: tuple[str, ...] = ()
    precision: tuple[str, str] | None = None  # in which each side computes
    coverage: Coverage | None = None
    setup: dict[str, str] | None = None  # versions, hardware and precision of the first run
    packages: dict[str, tuple[str, str]] | None = None  # the versions that differ

    @property
    def agrees(self) -> bool:
        return self.verdict in (Verdict.IDENTICAL, Verdict.CLOSE)

    @property
    def typical_error(self) -> float:
        """The median, since a gradient that ought to be zero is all error."""
        measured = [item for item in self.differences if item.role not in EVIDENCE]
        errors = sorted(difference.relative_error or 0.0 for difference in measured)
        return errors[len(errors) // 2] if errors else 0.0


CPU_REPEAT = "cpu-repeat"
RESUME, SEEDS, DIFF = "resume", "seeds", "diff"
ACCELERATOR_REPEAT = "accelerator-repeat"
CPU_VS_ACCELERATOR = "cpu-vs-accelerator"
ACCELERATOR_CHECKS = (ACCELERATOR_REPEAT, CPU_VS_ACCELERATOR)


def create_skipped_checks(reason: str, *names: str) -> list[Check]:
    return [Check(name, Verdict.SKIPPED, reason=reason) for name in names]


@dataclass(frozen=True)
class Report:
    checks: tuple[Check, ...]
    outside_writes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    blocked_uploads: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return min((check.verdict for check in self._decisive_checks), key=list(Verdict).index)

    @property
    def _decisive_checks(self) -> list[Check]:
        """Outside `run`, a `cpu-repeat` check only explains why there is no verdict."""
        names = {check.name for check in self.checks}
        is_explanation = not names.isdisjoint((RESUME, SEEDS, DIFF))
        return [check for check in self.checks if not (is_explanation and check.name == CPU_REPEAT)]

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def exit_status(self, *, exact: bool = False, require_accelerator: bool = False) -> int:
        if self.verdict in (Verdict.DIVERGED, Verdict.DUPLICATED):
            return 1
        if self.verdict not in (Verdict.IDENTICAL, Verdict.CLOSE, Verdict.DISTINCT):
            return 2
        if exact and self.verdict is Verdict.CLOSE:
            return 1
        missed = {check.name for check in self.checks if check.verdict is Verdict.SKIPPED}
        return 2 if require_accelerator and missed.intersection(ACCELERATOR_CHECKS) else 0
