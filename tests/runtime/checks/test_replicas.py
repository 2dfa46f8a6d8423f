import pytest
from runtime.checking import run
from support import write

from jaxcheck_runtime.checks.replicas import check_replicas
from jaxcheck_runtime.protocol.trace import Entry, RankTrace, Role, RunFlag, Trace


def create_rank(initial, updated):
    roles = {Role.INITIAL: initial, Role.PARAMETER: updated}
    entries = [
        Entry(role, f"w{index}", "float32", [2], digest)
        for role, digests in roles.items()
        for index, digest in enumerate(digests)
    ]
    return RankTrace([entries])


@pytest.mark.parametrize(
    ("initial", "updated", "flags", "drifted"),
    [
        ("ab", "cd", {RunFlag.DATA_PARALLEL}, []),
        ("ab", "xy", {RunFlag.DATA_PARALLEL}, ["w0"]),
        ("ab", "cy", set(), ["w1"]),  # a module outside the wrapper
        ("ab", "xy", set(), []),  # an ensemble
        ("az", "cy", set(), []),  # a shard
    ],
)
def test_only_replicas_that_share_updates_must_stay_equal(initial, updated, flags, drifted):
    trace = Trace({0: create_rank("ab", "cd"), 1: create_rank(initial, updated)}, flags=flags)
    assert [check.first_divergence.tensor for check in check_replicas(trace)] == drifted


def test_pmap_without_pmean_is_reported(project):
    source = """
        import jax, numpy as np
        def update(state, x):
            gradients = jax.grad(lambda state: ((state["synced"] + state["local"]) @ x) ** 2)(state)
            gradients["synced"] = jax.lax.pmean(gradients["synced"], "devices")
            return jax.tree.map(lambda weight, gradient: weight - 0.01 * gradient, state, gradients)
        step = jax.pmap(update, "devices")
        state = jax.pmap(lambda x: {"synced": x, "local": x})(np.ones((2, 3), "f4"))
        while True:
            state = step(state, np.arange(6, dtype="f4").reshape(2, 3))
    """
    write(project, {"train.py": source})
    status, report = run("train.py", JAX_NUM_CPU_DEVICES="2")
    assert (status, report["replicas"]["first_divergence"]["tensor"]) == (1, "state['local']")
