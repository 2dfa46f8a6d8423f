"""The precision in which a run computes."""

from jaxcheck_runtime.protocol.trace import EVIDENCE, RunFlag, Trace

# The relative size of a control run's perturbation. For the two full-precision types it is 16 ULPs,
# since a long sum is rounded many times.
PERTURBATIONS = {
    "bfloat16": 2.0**-8,
    "float16": 2.0**-11,
    "tf32": 2.0**-11,
    "float32": 2.0**-19,
    "float64": 2.0**-48,
}
CONTROL_FACTOR = 4.0  # a tolerance, as a multiple of the control run's error
# Rounding can flip a ReLU or a maximum, which changes a gradient by far more than itself.
KINK_TOLERANCE = 0.03


def get_precision(trace: Trace) -> str:
    """The coarsest of the types in its state and the modes that it used."""
    first_steps = (rank.steps[0] for rank in trace.ranks.values() if rank.steps)
    types = {
        entry.dtype
        for step in first_steps
        for entry in step
        if entry.role not in EVIDENCE and entry.name != "lr"
    }
    if RunFlag.HALF_PRECISION in trace.flags:
        types.add("float16" if RunFlag.FLOAT16 in trace.flags else "bfloat16")
    if RunFlag.TF32 in trace.flags:
        types.add("tf32")
    return next((name for name in PERTURBATIONS if name in types), "float32")


def get_perturbation(*traces: Trace) -> float:
    return max(PERTURBATIONS[get_precision(trace)] for trace in traces)
