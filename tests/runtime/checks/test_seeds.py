from importlib.util import find_spec

import pytest
from runtime.checking import run
from support import write

NUMPY = """
import random, sys, numpy as np, jaxcheck
seed = int(sys.argv[1])
split = np.random.default_rng(5).permutation(64)[:32]
shuffler = np.random.default_rng({order_seed})
random.seed({noise_seed})
for step in range(6):
    {in_loop}
    batch = split[shuffler.choice(32, 4)] + random.gauss(0, 1)
    jaxcheck.mark(step=True, state=batch)
    print(np.random.RandomState(0).rand())
"""
TORCH = """
import sys, torch
torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
torch.manual_seed(int(sys.argv[1]))
rows = torch.linspace(0, 1, 64).reshape(16, 4)
sampler = torch.utils.data.DistributedSampler(rows, num_replicas=1, rank=0)
for batch in torch.utils.data.DataLoader(rows, 4, sampler=sampler):
    model(batch + torch.randn(4)).sum().backward()
    model.weight.data -= 0.1 * model.weight.grad
"""
JAX = """
import jax, numpy as np
def update(weights, key, step):
    moving = jax.random.fold_in(jax.random.fold_in(key, step), jax.lax.axis_index("devices"))
    noise = jax.random.normal(moving, (4,))
    noise += jax.random.normal(jax.random.fold_in(key, step), (4,))
    noise += jax.random.normal(jax.random.fold_in(key, jax.lax.axis_index("devices")), (4,))
    return weights - 0.1 * jax.grad(lambda weights: (weights @ noise) ** 2)(weights)
train_step = jax.pmap(update, "devices", in_axes=(0, None, None))
weights, key = np.ones((2, 4), "f4"), jax.random.key(0)
for step in range(4):
    weights = train_step(weights, key, step)
"""


def check_seeds(project, source, *arguments, **environment):
    write(project, {"train.py": source})
    status, report = run("train.py", *arguments, command="seeds", **environment)
    causes = [(cause["source"], cause["line"]) for cause in report["seeds"].get("causes", ())]
    return status, report, causes


def format_numpy_script(order_seed="seed", noise_seed="seed", in_loop="pass"):
    return NUMPY.format(order_seed=order_seed, noise_seed=noise_seed, in_loop=in_loop)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"order_seed": 0}, [("seed-invariant-data-order", 4)]),
        ({"noise_seed": 0}, [("seed-invariant-noise", 5)]),
        ({"in_loop": "random.seed(seed)"}, [("repeated-stream", 7)]),
    ],
)
def test_only_draws_that_reach_the_training_must_follow_the_seed(project, changes, expected):
    status, report, causes = check_seeds(project, format_numpy_script(**changes), "{seed}")
    assert causes == expected
    assert (status, report["verdict"]) == ((1, "duplicated") if expected else (0, "distinct"))


def test_a_literal_seed_is_named_where_a_helper_is_called(project):
    source = format_numpy_script().replace("random.seed(seed)", "set_seed(0)")
    source = f"def set_seed(value): random.seed(value){source}"
    assert check_seeds(project, source, "{seed}")[2] == [("seed-invariant-noise", 6)]


@pytest.mark.skipif(not find_spec("grain"), reason="grain is not installed")
@pytest.mark.parametrize(("seed", "expected"), [("int(sys.argv[1])", []), (0, [2])])
def test_grain_shuffle_must_follow_the_seed(project, seed, expected):
    source = f"""
        import sys, grain, jaxcheck
        rows = grain.MapDataset.range(32).seed({seed})
        for batch in rows.shuffle().batch(8):
            jaxcheck.mark(step=True, state=batch)
    """
    _, report, causes = check_seeds(project, source, "{seed}")
    assert report["verdict"] == ("duplicated" if expected else "distinct")
    assert causes == [("seed-invariant-data-order", line) for line in expected]


def test_variation_without_a_seed_is_inconclusive(project):
    status, report, _ = check_seeds(project, format_numpy_script(order_seed=""), "{seed}")
    assert (status, report["verdict"]) == (2, "inconclusive")
    assert report["cpu-repeat"]["causes"][0]["source"] == "os-entropy"


@pytest.mark.slow
def test_torch_weights_and_sampler_are_named_at_their_seeds(project):
    _, _, causes = check_seeds(project, TORCH, "{seed}")
    assert causes == [("seed-invariant-init", 2), ("seed-invariant-data-order", 6)]


def test_jax_key_must_change_with_the_step_and_the_device(project):
    _, report, causes = check_seeds(project, JAX, JAX_NUM_CPU_DEVICES="2")
    assert causes == [("repeated-stream", 6), ("shared-rank-seed", 5)]
    assert "without {seed}" in report["seeds"]["notes"][0]


def test_nan_weights_are_no_pass(project):
    source = TORCH.replace("0.1 *", "torch.nan *").replace("Linear(4, 1)", "Linear(4, 1, False)")
    status, report, _ = check_seeds(project, source, "1")
    assert (status, "NaN" in report["seeds"]["reason"]) == (2, True)


@pytest.mark.parametrize("shuffler", ["np.random.RandomState(0)", "np.random; np.random.seed(0)"])
def test_legacy_generator_is_reported_at_its_seed(project, shuffler):
    source = format_numpy_script().replace("np.random.default_rng(seed)", shuffler)
    assert check_seeds(project, source, "{seed}")[2] == [("seed-invariant-data-order", 4)]
