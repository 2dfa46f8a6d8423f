"""The record of one run: for each rank and step, a digest of each tensor."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxcheck_runtime.protocol.draws import Draw
from jaxcheck_runtime.protocol.overrides import Override
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.string_enum import StrEnum


class Role(StrEnum):
    """In the order in which a difference travels through a step."""

    INITIAL = "initial"  # a weight, before its first update
    INPUT = "input"
    FORWARD = "forward"  # what a model returns in training; recorded only with anchored weights
    LOSS = "loss"
    GRADIENT = "gradient"
    PARAMETER = "parameter"
    BUFFER = "buffer"
    OPTIMIZER = "optimizer"
    RESULT = "result"  # anything else that a step returns
    COPY = "copy"  # shaped like the weights and kept beside them: an average, or a moment
    WATCHED = "watched"
    OUTPUT = "output"  # of a script that takes no step
    EVALUATION = "evaluation"  # what a model returns outside training
    PRINTED = "printed"  # the numbers in a line of text
    SAVED = "saved"  # the numbers that are saved to a file, or logged to a tracker


# These explain a difference, but are none themselves: a batch may carry a timestamp unused.
EVIDENCE = (Role.INITIAL, Role.INPUT)
RESULT_ROLES = (Role.EVALUATION, Role.PRINTED, Role.SAVED)
# These are found by searching, so their order and names may differ between equal runs.
UNORDERED = (Role.COPY, Role.OUTPUT)


class Entry(NamedTuple):
    role: str
    name: str
    dtype: str
    shape: Sequence[int]
    digest: str
    slot: str = ""  # the pairing key, used where the name is heuristic
    sample: str = ""  # base64, as is the sketch; see `tensor_summary`
    sketch: str = ""

    @property
    def content(self) -> tuple[str, tuple[int, ...], str]:
        return self.dtype, tuple(self.shape), self.digest

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Pair = tuple[Entry | None, Entry | None]  # one tensor, in each of two runs


class Result(NamedTuple):
    """A value that the script produces beside its training state."""

    role: str
    location: SourceLocation
    step: int
    digest: str
    excerpt: str  # identifies the result in a report
    is_ordered: bool  # false for a thread or a pool worker, whose results come in any order
    rank: int | None = None  # None for a process that takes no step
    sketch: Sequence[float] = ()  # of a model's outputs, where weights are anchored


class StatementRecord(NamedTuple):
    """One execution of a statement, with a fingerprint of each value that it names."""

    location: SourceLocation
    last_line: int
    before: Sequence[str]
    after: Sequence[str]
    nested: int  # the number of preceding records that belong to this statement's calls


ARRAY_MARK, SET_MARK = "a", "s"  # these begin the fingerprint of such a value


RANDOM_OP = "given"  # replaces the inputs of an op whose result is random or external


class OpRecord(NamedTuple):
    name: str
    location: SourceLocation | None
    inputs: str
    outputs: str


@dataclass(frozen=True)
class Failure:
    message: str
    path: str | None = None
    line: int | None = None
    code: str | None = None
    cell: int | None = None  # of a notebook, in which `line` then counts
    output: str = ""  # the end of what the script printed


@dataclass
class RankTrace:
    steps: Sequence[Sequence[Entry]]
    statement_records: list[StatementRecord] = field(default_factory=list)
    ops: list[OpRecord] = field(default_factory=list)
    process_key: tuple[int, int] = (0, 0)  # pairs it with a process of a run still in progress
    nan_step: int | None = None  # the first step after which most weights are NaN
    epoch_steps: list[int] = field(default_factory=list)  # an early step of each epoch


class FileAccess(NamedTuple):
    path: str
    location: SourceLocation
    step: int


class Save(NamedTuple):
    """A write that may be a checkpoint."""

    path: str
    location: SourceLocation
    step: int  # the one in progress
    update_count: int  # the steps whose updates it follows
    is_mid_epoch: bool
    time: float


class CaughtError(NamedTuple):
    """An exception that did not fail the run, and after which its process did no tensor work."""

    message: str
    location: SourceLocation | None
    has_trained: bool


@dataclass
class Trace:
    ranks: dict[int, RankTrace] = field(default_factory=dict)
    has_steps: bool = True  # otherwise each rank's only "step" holds its outputs
    step_location: SourceLocation | None = None
    environment: dict[str, str] = field(default_factory=dict)
    devices: set[str] = field(default_factory=set)  # the types that held the state
    flags: set[str] = field(default_factory=set)
    failure: Failure | None = None
    probe_error: str = ""  # why the run was not instrumented
    observed_sources: list[Override] = field(default_factory=list)  # sources that the run used
    user_files: set[str] = field(default_factory=set)
    main_files: set[str] = field(default_factory=set)  # the user's scripts that were run
    blocked_uploads: set[str] = field(default_factory=set)
    outside_writes: set[str] = field(default_factory=set)
    aborted_on_conflict: bool = False

    has_results: bool = False  # whether the run was configured to record them
    results: Iterable[Result] = ()
    caught_errors: list[CaughtError] = field(default_factory=list)
    unrecorded: list[str] = field(default_factory=list)  # values that the probe could not read
    seed_calls: list[Override] = field(default_factory=list)  # only a traced run knows their lines
    evaluation_dropout: set[SourceLocation] = field(default_factory=set)
    batches_per_step: int = 0  # drawn from a DataLoader; 0 if none feeds the training

    file_reads: list[FileAccess] = field(default_factory=list)  # of what an earlier run wrote
    draws: list[Draw] = field(default_factory=list)
    saves: list[Save] = field(default_factory=list)
    restore_location: SourceLocation | None = None  # if lost state is needed only inside the loop
    lost_state: dict[str, str] = field(default_factory=dict)  # each item's name, and its source
    step_seconds: float | None = None  # the median
    jax_options: dict[str, str] = field(default_factory=dict)
    provenance: dict[str, str] = field(default_factory=dict)  # of a stored trace
    # Only in a stored trace, for which these runs cannot be made when it is compared.
    anchored: "Trace | None" = None
    control: "Trace | None" = None

    @property
    def has_ended(self) -> bool:
        return RunFlag.HALTED not in self.flags

    @property
    def has_values(self) -> bool:
        first_steps = (rank.steps[0] for rank in self.ranks.values() if rank.steps)
        return any(entry.sketch for step in first_steps for entry in step)

    @property
    def steps(self) -> int:
        return max((len(rank.steps) for rank in self.ranks.values()), default=0)


class RunFlag(StrEnum):
    """Facts about a run that decide which checks apply."""

    ACCELERATOR_BUILD = "accelerator-build"  # the framework could use one
    ACCELERATOR_FOUND = "accelerator-found"
    COMPILED = "compiled"
    COMPILED_LOOP = "compiled-loop"
    HALF_PRECISION = "half-precision"  # bfloat16, unless FLOAT16 is set too
    FLOAT16 = "float16"
    TF32 = "tf32"
    ANCHORED = "anchored"  # every step started from the initial weights
    PERTURBED = "perturbed"  # a control run
    SKIPPED_UPDATE = "skipped-update"  # by a gradient scaler
    DATA_PARALLEL = "data-parallel"
    TOO_SLOW = "too-slow"  # the first step did not end in time
    UNSEEDED_GENERATOR = "unseeded-generator"
    RACY_OP = "racy-op"
    IDLE_OPTIMIZER = "idle-optimizer"
    HALTED = "halted"  # it would have taken more steps
    STOPPED = "stopped"  # halted by the controller, at a step that may differ between runs
    MULTI_STAGE = "multi-stage"  # separate processes train, and are not ranks of one job

    TIMED_OUT = "timed-out"
