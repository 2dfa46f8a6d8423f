"""What to tell the user about each cause."""

import re
from dataclasses import replace

from jaxcheck_runtime.call_stack import format_location, get_location_fields, get_source_line
from jaxcheck_runtime.diagnosis.source_code import find_seed_call
from jaxcheck_runtime.protocol.overrides import KernelOverride, Override, Source
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import OpRecord
from jaxcheck_runtime.report import Cause

STREAM_NAMES = {
    Source.TORCH_RNG: "torch's global stream",
    Source.NUMPY_RNG: "NumPy's global stream",
    Source.PYTHON_RNG: "Python's global stream",
}
_DESCRIPTIONS = {
    **{source: f"{name} has no seed when it is drawn" for source, name in STREAM_NAMES.items()},
    Source.OS_ENTROPY: "fresh randomness is taken from the operating system",
    Source.CLOCK: "the time is read",
    Source.PROCESS_ID: "the process id is read",
    Source.HASH_ORDER: "a string's hash, which differs in each process, sets an order or a value",
    Source.ADDRESS_ORDER: "the memory address of an object sets an order or a value",
    Source.FILE_ORDER: "a directory is listed in whatever order the file system keeps it",
    Source.SCHEDULING: "results come in the order in which threads or workers happen to run",
    Source.UNINITIALIZED_MEMORY: "a tensor is read before all of it has been written",
    Source.DEVICE_RNG: "the same seed gives other random numbers on the other side",
    Source.CORE_COUNT: "the number of cores or threads is read, and it changes the training",
    Source.CACHE_STATE: "a file that the first run wrote is read, and the training then differs",
    Source.SEED_INVARIANT_INIT: "initial weights do not follow the seed",
    Source.SEED_INVARIANT_DATA_ORDER: "the order of the data does not follow the seed",
    Source.SEED_INVARIANT_NOISE: "training noise does not follow the seed",
    Source.REPEATED_STREAM: "the training draws the same random numbers again",
    Source.SHARED_RANK_SEED: "ranks or devices draw the same noise",
    Source.UNRESTORED_ITERATION_STATE: "the resumed run does not go on with the next batch or step",
    Source.PRECISION: "float32 products are computed with fewer bits (TF32 or bfloat16)",
}
_FIXES = {
    Source.TORCH_RNG: "call torch.manual_seed(...) before that line, or pass in a seeded Generator",
    Source.NUMPY_RNG: "call np.random.seed(...) before that line, or pass in a seeded Generator",
    Source.PYTHON_RNG: "call random.seed(...) before that line, or pass in a seeded random.Random",
    Source.OS_ENTROPY: "pass a fixed seed there, or derive the value from one",
    Source.CLOCK: "use a fixed seed, or count steps instead of seconds",
    Source.PROCESS_ID: "use a fixed seed, plus the rank or worker id if processes must differ",
    Source.HASH_ORDER: "iterate over sorted(...), and use zlib.crc32 in place of hash()",
    Source.ADDRESS_ORDER: "keep the objects in a list or a dict, and never order or seed by id()",
    Source.FILE_ORDER: "wrap the listing in sorted(...)",
    Source.SCHEDULING: "collect results in the order of submission, and seed each task by itself",
    Source.UNINITIALIZED_MEMORY: "use zeros(...) or full(...), or initialise every element",
    Source.DEVICE_RNG: "draw on the CPU and move the result, if both sides must match",
    Source.CORE_COUNT: "fix that number in the configuration, or seed each sample by its index",
    Source.CACHE_STATE: "give the code that builds the file its own generator, or seed after it",
    Source.SEED_INVARIANT_INIT: "derive this seed or key from the script's seed",
    Source.SEED_INVARIANT_DATA_ORDER: "pass the script's seed to this sampler or generator",
    Source.SEED_INVARIANT_NOISE: "derive this seed or key from the script's seed",
    Source.REPEATED_STREAM: "seed once before the loop, and give a preview its own generator; "
    "split a key, or fold in the step, for each use; call set_epoch on a DistributedSampler",
    Source.SHARED_RANK_SEED: "add the rank to the seed once the weights are initialized, or fold "
    "jax.lax.axis_index into the key",
    Source.UNRESTORED_ITERATION_STATE: "save the number of completed steps and the position in the "
    "epoch, start at the step after them, and skip the batches that were used",
    Source.PRECISION: 'set torch.set_float32_matmul_precision("highest") and '
    "torch.backends.cudnn.allow_tf32 = False, or JAX_DEFAULT_MATMUL_PRECISION=highest",
}


_STREAM_RESTORE_CODE = {
    "torch.random": "save torch.get_rng_state(), and call torch.set_rng_state",
    "numpy.random": "save np.random.get_state(), and call np.random.set_state",
    "random": "save random.getstate(), and call random.setstate",
}
_STATE_DICT_CODE = "save {0}, through state_dict() where there is one, and load that"
_RESTORE_CODE = {
    Source.UNRESTORED_RNG_STATE: "save {0} or its state, and assign it back",
    Source.UNRESTORED_ITERATION_STATE: "save {0}, and assign that back",
    Source.UNRESTORED_OPTIMIZER_STATE: _STATE_DICT_CODE,
    Source.UNRESTORED_SCHEDULER_STATE: _STATE_DICT_CODE,
    Source.UNRESTORED_MODEL_STATE: _STATE_DICT_CODE,
}
_TORCH_KERNEL_FIXES = {
    KernelOverride.DETERMINISTIC: "call torch.use_deterministic_algorithms(True), with "
    "cudnn.benchmark off and, on CUDA, CUBLAS_WORKSPACE_CONFIG=:4096:8",
    KernelOverride.ONE_THREAD: "call torch.set_num_threads(1)",
    KernelOverride.CPU_FALLBACK: "call torch.use_deterministic_algorithms(True), and replace each "
    "op that it rejects, or run that op on the CPU",
}
_JAX_KERNEL_FIXES = {
    KernelOverride.DETERMINISTIC: "add --xla_gpu_deterministic_ops=true to XLA_FLAGS",
    KernelOverride.ONE_THREAD: "set OMP_NUM_THREADS=1",
}


def describe_cause(source: Source, location: SourceLocation | None, proof: str | None) -> Cause:
    return Cause(
        source,
        _DESCRIPTIONS[source],
        _FIXES[source],
        bool(proof),
        proof,
        *get_location_fields(location),
    )


def describe_confirmed_cause(
    source: Source, location: SourceLocation | None, cause_count: int
) -> Cause:
    return describe_cause(source, location, _describe_proof(cause_count))


def _describe_proof(cause_count: int) -> str:
    if cause_count == 1:
        return "with only this overridden, both runs are identical"
    return f"both runs are identical with these {cause_count} causes overridden, and with no fewer"


def advise_evaluation_mode(cause: Cause) -> Cause:
    return replace(
        cause,
        message="dropout is active while the model is evaluated",
        help="call model.eval() before that line, and model.train() before training goes on",
    )


def point_at_seed_call(cause: Cause, seed_calls: list[Override], user_files: set[str]) -> Cause:
    """`seed_calls` are those of the cause's stream that were executed."""
    if late := next((call.location for call in seed_calls if call.location), None):
        return replace(
            cause, help=f"the seed at {format_location(late)} comes too late: {cause.help}"
        )
    if not seed_calls and (skipped := find_seed_call(cause.source, user_files)):
        problem = f"the seed at {format_location(skipped)} was not executed in this process"
        return replace(cause, help=f"{problem}: {cause.help}")
    return cause


def describe_precision_cause(
    location: SourceLocation | None, proof: str, uses_autocast: bool
) -> Cause:
    cause = describe_cause(Source.PRECISION, location, proof)
    if not uses_autocast:
        return cause
    return replace(
        cause,
        message="autocast computes in half precision",
        help="turn autocast and the gradient scaler off, if both sides must match",
    )


def describe_lost_state(
    source: Source,
    names: list[str],
    save: SourceLocation,
    load: SourceLocation | None,
    restore: SourceLocation | None,
    proof: str | None,
) -> Cause:
    others = " and ".join(name for name in names if name not in _STREAM_RESTORE_CODE)
    fixes = [_STREAM_RESTORE_CODE[name] for name in names if name in _STREAM_RESTORE_CODE]
    fixes += [_RESTORE_CODE[source].format(others)] if others else []
    moment = f"on first reaching {format_location(restore)}" if restore else "just before the loop"
    fix = f"at {format_location(save)}, {'; '.join(fixes)} when resuming, {moment}"
    description = f"the state of {', '.join(names)} is not restored from the checkpoint"
    return Cause(source, description, fix, bool(proof), proof, *get_location_fields(load or save))


def describe_step_cost(seconds_without: float | None, seconds_with: float | None) -> str:
    if not (seconds_without and seconds_with):
        return ""
    with_fix, without_fix = (
        f"{seconds * 1e3:.4g} ms" for seconds in (seconds_with, seconds_without)
    )
    return f" (a checked step then takes {with_fix} instead of {without_fix})"


def describe_kernel_cause(
    op: OpRecord | None, costs: dict[KernelOverride, str | None], is_torch: bool, cause_count: int
) -> Cause:
    """`costs` has None for an override that does not make the runs identical."""
    fixes = _TORCH_KERNEL_FIXES if is_torch else _JAX_KERNEL_FIXES
    results = (
        f"{kind}: {'diverged' if cost is None else 'identical'}" for kind, cost in costs.items()
    )
    subject = f"the op `{op.name}`" if op else "an op"
    return Cause(
        Source.KERNEL,
        f"{subject} gives different results for equal inputs",
        "; or ".join(fixes[kind] + cost for kind, cost in costs.items() if cost is not None),
        True,
        f"{_describe_proof(cause_count)} ({', '.join(results)})",
        *get_location_fields(op and op.location),
        op and op.name,
    )


def describe_unknown_cause(origin: SourceLocation | None, op: OpRecord | None) -> Cause:
    description = "no known source explains it"
    description += f"; the first op to differ is `{op.name}`" if op else ""
    description += ", and a value first differs" if origin else ""
    return Cause(
        Source.UNKNOWN,
        description,
        "look there for what comes from outside: a file, a service, or native code's randomness",
        False,
        None,
        *get_location_fields(origin or (op.location if op else None)),
        op and op.name,
    )


def takes_any_order(location: SourceLocation) -> bool:
    return bool(re.search("as_completed|imap_unordered|in_order", get_source_line(location)))
