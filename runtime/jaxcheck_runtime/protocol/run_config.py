"""The configuration of one run. Every process receives it in an environment variable."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from jaxcheck_runtime.protocol.overrides import KernelOverride, Override, Source
from jaxcheck_runtime.protocol.source_location import SourceLocation

RUN_CONFIG_VARIABLE = "JAXCHECK_RUN_CONFIG"
LIBRARY_PATH_VARIABLE = "JAXCHECK_LIBRARY_PATH"  # where jaxcheck's own dependencies are
XXHASH_LIBRARY_VARIABLE = "JAXCHECK_XXHASH_LIBRARY"
COMPILATION_CACHE = "/.cache/jaxcheck-xla"  # below the directory that a check's runs share
DEFAULT_MAX_SECONDS = 20.0
FILE_TIME_RESOLUTION_SECONDS = 0.05
BOOT_DIRECTORY = str(Path(__file__).parents[1] / "boot")  # on PYTHONPATH, it loads the probe
_FIRST_HASH_SEED = 7001


@dataclass(frozen=True)
class RunConfig:
    steps: int | None = None  # each process halts after this many; None runs the script to its end
    directory: str = ""  # where each process writes its event log
    writable: tuple[str, ...] = ()  # directories in which writes are real
    discards_files: bool = False  # nothing reads what its first process has written when that exits
    package: str = ""  # of `-m`: the user's code, even if installed among the libraries
    variant: int = 0  # 0 behaves as plain `python`; others perturb each source not overridden
    overrides: tuple[Override, ...] = ()
    set_hash_seed: bool = True  # otherwise it keeps the hash seed that plain `python` would have
    hash_seed_count: int = 6  # variants beyond this reuse a hash seed, and so a fork server
    hide_accelerator: bool = False
    use_one_core: bool = False
    reference_thread_count: int = 1  # torch's, in the run that a one-core run is compared to
    record_samples: bool = False  # for the tolerance check
    trace_statements: bool = False  # and ops; such a run never gives a verdict
    abort_on_conflict: bool = False  # a concurrent run has priority for shared resources

    max_seconds: float | None = None  # of work after start-up, until the run is stopped
    record_results: bool = False  # evaluation outputs, and the numbers that are printed or saved
    stop_at_divergence: bool = False  # of two paired runs
    max_epoch_batches: int | None = None  # truncates each epoch of a DataLoader
    shift_clock: bool = True  # in every variant but 0
    fix_durations: bool = False  # clocks advance equally in all variants, from different origins
    anchor_weights: bool = False  # start every step from the initial weights
    perturbation: float = 0.0  # of the weights, as a fraction of their values
    limit_first_step: bool = False  # to `max_seconds`
    new_files_since: float = 0.0  # if set, reads of the files written since this time are recorded
    trace_all_visits: bool = False  # otherwise only the first visits to each statement
    released_draws: tuple[Override, ...] = ()  # statements at which a stream is not overridden

    record_draws: bool = False
    altered_draws: tuple[str, ...] = ()  # call sites that draw other numbers, from the same stream
    record_saves: bool = False
    preempt_from_step: int = 0  # if set, the run halts after its first save from this step on
    step_offset: int = 0  # the steps that a resumed run has behind it
    state_path: str = ""  # where a preempted run stores its state for `carried_state`
    carried_state: tuple[str, ...] | None = None  # the items that a resumed run gets from there
    carries_streams_late: bool = False  # at the first forward pass, and not before the loop

    is_rerun: bool = False  # an experiment of `diff`, which alters the target and not the run
    replaced_paths: tuple[str, ...] = ()  # directories with files of another revision

    @property
    def is_experiment(self) -> bool:
        is_altered = self.overrides or self.altered_draws or self.carried_state is not None
        is_instrumented = self.trace_statements or self.fix_durations or self.anchor_weights
        return bool(is_altered or is_instrumented or self.is_rerun)

    @property
    def is_perturbed(self) -> bool:
        """Whether directory listings and thread timing are perturbed."""
        return self.variant % 2 == 1

    @property
    def hash_seed(self) -> str:
        """Fixed, so that a verdict repeats, and an experiment's runs differ as the first did."""
        seed_count = 1 if self.has_override(Source.HASH_ORDER) else self.hash_seed_count
        return str(_FIRST_HASH_SEED + self.variant % seed_count)

    @property
    def fill_byte(self) -> int:
        """What uninitialized memory holds in a perturbed run. Repeated, it is a finite float."""
        return 60 + self.variant % 4

    def has_override(self, source: Source, location: SourceLocation | None = None) -> bool:
        return any(
            override.source == source and override.location in (None, location)
            for override in self.overrides
        )

    def has_kernel_override(self, kernel_override: KernelOverride) -> bool:
        kinds = {override.kernel_override for override in self.overrides}
        if KernelOverride.CPU_FALLBACK in kinds:
            kinds.add(KernelOverride.DETERMINISTIC)
        return kernel_override in kinds

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> "RunConfig":
        fields = json.loads(text)
        for name in ("writable", "replaced_paths"):
            fields[name] = tuple(fields[name])
        for name in ("overrides", "released_draws"):
            fields[name] = tuple(
                Override(source, location and SourceLocation(*location), kernel_override)
                for source, location, kernel_override in fields[name]
            )
        return cls(**fields)
