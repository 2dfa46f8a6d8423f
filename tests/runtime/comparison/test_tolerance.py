"""benchmarks/closeness.py applies the same check to eight larger models."""

import numpy as np
import pytest

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.introspection.tensor_summary import from_numpy, summarize_tensor
from jaxcheck_runtime.protocol.trace import RankTrace, Role, RunFlag, Trace


def create_trace(steps, *flags):
    summaries = [
        [summarize_tensor(role, name, from_numpy(value), True) for role, name, value in step]
        for step in steps
    ]
    return Trace({0: RankTrace(summaries)}, flags=set(flags))


def compare_values(reference, candidate):
    traces = (create_trace([[(Role.WATCHED, "x", value)]]) for value in (reference, candidate))
    return compare_traces("", *traces, Strictness.ROUNDING)


@pytest.mark.parametrize("seed", range(20))
def test_neighbouring_floats_are_close_and_a_changed_row_is_not(seed):
    generator = np.random.default_rng(seed)
    dtype = generator.choice([np.float32, np.float64])
    values = generator.standard_normal((int(10 ** generator.uniform(0, 3.5)), 64)).astype(dtype)
    check = compare_values(values, np.nextafter(values, dtype(np.inf)))
    (difference,) = check.differences
    assert (check.verdict, difference.share, difference.max_ulps) == ("close", 1, 1)
    for change in (lambda row: row[::-1], lambda row: np.append(row[1:], np.nan)):
        changed, row = values.copy(), generator.integers(len(values))
        changed[row] = change(values[row])
        assert compare_values(values, changed).verdict == "diverged"


def test_integers_types_and_shapes_allow_no_rounding():
    ones = np.ones((2, 3), np.float32)
    assert compare_values(np.int64([10**18]), np.int64([10**18 + 1])).verdict == "diverged"
    assert compare_values(ones, ones.astype(np.float64)).verdict == "diverged"
    assert compare_values(ones, ones.reshape(3, 2)).verdict == "diverged"


def test_signed_zeros_and_nans_of_two_kinds_are_rounding():
    check = compare_values(np.float32([0.0, np.nan]), np.float32([-0.0, -np.nan]))
    assert check.verdict == "close"


def simulate_training(seed, noise, rate=0.1, flag=RunFlag.ANCHORED):
    """Five anchored steps whose gradients have a relative error of `noise`."""
    exact, errors = np.random.default_rng(0), np.random.default_rng(seed)
    weights, steps = exact.standard_normal((8, 2000)).astype(np.float32), []
    for _ in range(5):
        gradients = exact.standard_normal(weights.shape) + noise * errors.standard_normal(
            weights.shape
        )
        updated = (weights - rate * gradients).astype(np.float32)
        roles = {Role.INITIAL: weights, Role.PARAMETER: updated}
        steps.append(
            [(role, f"w{i}", x) for role, rows in roles.items() for i, x in enumerate(rows)]
        )
    return create_trace(steps, RunFlag.ANCHORED, flag)


@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize(
    ("control_noise", "noise", "rate", "verdict"),
    [
        (0.05, 0.08, 0.1, "close"),
        (1e-4, 0.08, 0.1, "diverged"),
        (0.02, 0.02, 0.101, "diverged"),
        (1e-4, 0, 0.101, "diverged"),
    ],
)
def test_tolerance_follows_the_control_run(seed, control_noise, noise, rate, verdict):
    reference, candidate = simulate_training(0, 0), simulate_training(seed, noise, rate)
    control = simulate_training(100 + seed, control_noise, flag=RunFlag.PERTURBED)
    check = compare_traces("", reference, candidate, Strictness.ROUNDING, [(reference, control)])
    assert check.verdict == verdict
