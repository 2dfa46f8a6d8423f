"""The sources of nondeterminism, and the overrides that remove them in an experiment."""

from typing import NamedTuple

from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.string_enum import StrEnum


class Source(StrEnum):
    TORCH_RNG = "torch-rng"
    NUMPY_RNG = "numpy-rng"
    PYTHON_RNG = "python-rng"
    OS_ENTROPY = "os-entropy"
    CLOCK = "clock"
    PROCESS_ID = "process-id"
    HASH_ORDER = "hash-order"
    ADDRESS_ORDER = "address-order"
    FILE_ORDER = "file-order"
    SCHEDULING = "scheduling"
    UNINITIALIZED_MEMORY = "uninitialized-memory"
    KERNEL = "kernel"
    DEVICE_RNG = "device-rng"
    PRECISION = "precision"
    CORE_COUNT = "core-count"
    CACHE_STATE = "cache-state"
    SEED_INVARIANT_INIT = "seed-invariant-init"
    SEED_INVARIANT_DATA_ORDER = "seed-invariant-data-order"
    SEED_INVARIANT_NOISE = "seed-invariant-noise"
    REPEATED_STREAM = "repeated-stream"
    SHARED_RANK_SEED = "shared-rank-seed"
    UNRESTORED_RNG_STATE = "unrestored-rng-state"
    UNRESTORED_OPTIMIZER_STATE = "unrestored-optimizer-state"
    UNRESTORED_SCHEDULER_STATE = "unrestored-scheduler-state"
    UNRESTORED_MODEL_STATE = "unrestored-model-state"
    UNRESTORED_ITERATION_STATE = "unrestored-iteration-state"
    CODE = "code"
    ENVIRONMENT = "environment"
    ARGUMENTS = "arguments"
    UNKNOWN = "unknown"


STREAMS = (
    Source.TORCH_RNG,
    Source.NUMPY_RNG,
    Source.PYTHON_RNG,
)


class KernelOverride(StrEnum):
    """The overrides for the `kernel` source."""

    DETERMINISTIC = "deterministic algorithms"
    ONE_THREAD = "one thread"
    CPU_FALLBACK = "the CPU for ops with no deterministic kernel"


class Override(NamedTuple):
    """A source of nondeterminism to remove at `location`, or everywhere if that is None."""

    source: str
    location: SourceLocation | None = None
    kernel_override: str = ""
