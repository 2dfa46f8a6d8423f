import copy
import functools
import random
import sys
import threading
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from flax import nnx
from support import python
from torch import nn

import jaxcheck


@pytest.fixture
def training():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
        yield model, torch.optim.Adam(model.parameters()), torch.randn(16, 4)


@pytest.fixture(autouse=True)
def unseeded_python_stream():
    random.seed()


def torch_step(model, optimizer, x, noise=lambda: 0.0):
    optimizer.zero_grad()
    loss = model(x * (1 + noise())).square().mean()
    loss.backward()
    optimizer.step()
    return loss


def test_a_torch_step_passes_and_touches_nothing(training):
    model, optimizer, _ = training
    torch_step(*training)
    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()["state"]))
    streams = torch.get_rng_state().tolist(), random.getstate(), str(np.random.get_state())
    hooks = time.time, random.seed, sys.gettrace(), list(sys.meta_path)
    for step, arguments in [
        (torch_step, training),
        (lambda x: torch_step(model, optimizer, x), training[2:]),
        (functools.partial(torch_step, model, optimizer), training[2:]),
    ]:
        assert jaxcheck.assert_reproducible(step, *arguments)["cpu-repeat"].verdict == "identical"
    after = model.state_dict(), optimizer.state_dict()["state"]
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert streams == (
        torch.get_rng_state().tolist(),
        random.getstate(),
        str(np.random.get_state()),
    )
    assert hooks == (time.time, random.seed, sys.gettrace(), sys.meta_path)


@pytest.mark.parametrize(
    ("source", "noise"),
    [
        ("python-rng", lambda: random.random()),
        ("os-entropy", lambda: np.random.default_rng().random()),
        ("clock", lambda: time.time() % 1),
    ],
)
def test_a_cause_is_named_and_confirmed(training, source, noise):
    (cause,) = jaxcheck.check_step(torch_step, *training, noise=noise)["cpu-repeat"].causes
    assert (cause.source, cause.confirmed) == (source, True)
    assert "noise()" in cause.code or source in cause.code


def test_an_unseeded_torch_stream_is_a_cause(training):
    torch.manual_seed(2**60)  # as a fresh process would have it
    assert jaxcheck.check_step(torch_step, *training)["cpu-repeat"].causes[0].source == "torch-rng"


def test_a_mutation_alone_fails_readably(training):
    def step(model):
        model[1].running_mean += random.random()

    with pytest.raises(AssertionError) as failure:
        jaxcheck.assert_reproducible(step, training[0])
    assert "the buffer model.1.running_mean differs first" in str(failure.value)
    assert "running_mean += random.random()" in str(failure.value)


def test_a_crash_and_an_idle_step_do_not_pass():
    check = jaxcheck.check_step(lambda x: x @ x, torch.ones(2, 3))["cpu-repeat"]
    assert (check.verdict, "x @ x" in check.error.code) == ("failed", True)
    with pytest.raises(AssertionError, match="inconclusive"):
        jaxcheck.assert_reproducible(lambda x: None, torch.ones(2))


def test_donated_arrays_and_typed_keys_survive():
    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def step(params, key):
        return {"w": params["w"] + jax.random.normal(key, (4,), jnp.bfloat16)}, jax.random.split(
            key
        )[0]

    params, key = {"w": jnp.ones(4, jnp.bfloat16)}, jax.random.key(0)
    jaxcheck.assert_reproducible(step, params, key)
    assert not params["w"].is_deleted()
    assert not key.is_deleted()


def test_a_draw_frozen_by_jit_is_found():
    @eqx.filter_jit
    def step(model, x):
        gradients = eqx.filter_grad(lambda m: m(x * random.random()).sum())(model)
        return eqx.apply_updates(model, gradients)

    model = eqx.nn.Linear(4, 2, key=jax.random.key(0))
    check = jaxcheck.check_step(step, model, jnp.ones(4))["cpu-repeat"]
    assert (check.first_divergence.tensor, check.causes[0].source) == (
        "result.weight",
        "python-rng",
    )


def test_an_nnx_step_is_judged_on_what_it_mutates():
    def step(model, optimizer, scale):
        optimizer.update(model, nnx.grad(lambda m: scale() * m(jnp.ones(4)).sum())(model))

    model = nnx.Linear(4, 2, rngs=nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)
    jaxcheck.assert_reproducible(step, model, optimizer, lambda: 1.0)
    assert (
        jaxcheck.check_step(step, model, optimizer, lambda: random.random()).verdict == "diverged"
    )
    assert optimizer.step[...] == 0


def test_numpys_stream_counts_as_state_only_once_it_is_seeded():
    source = (
        "import jaxcheck, numpy as np\n"
        "def verdict(): return jaxcheck.check_step(lambda: np.random.rand(4)).verdict\n"
        "print(verdict(), verdict(), np.random.seed(0) or verdict())"
    )
    assert python("-c", source).stdout.split() == ["diverged", "diverged", "identical"]


def test_importing_jaxcheck_and_marking_load_nothing():
    source = "import sys, jaxcheck; jaxcheck.mark(step=True, x=1); print(*sys.modules)"
    assert not {"numpy", "click", "jaxcheck_runtime"} & set(python("-c", source).stdout.split())


AVERAGE = torch.zeros(4)
HISTORY = {"losses": [], "lock": threading.Lock()}
call_count = 0


class Statistics:
    total = 0.0

    def update(self, noise):
        Statistics.total += noise()


def update_average(noise):
    AVERAGE.add_(noise())


def count_call(noise):
    global call_count
    call_count += 1 + noise()


def log_loss(noise):
    with HISTORY["lock"]:
        HISTORY["losses"].append(noise())


@pytest.mark.parametrize(
    "helper", [update_average, count_call, log_loss, lambda noise: Statistics().update(noise)]
)
def test_state_that_a_helper_changes_is_compared_and_restored(helper):
    def step(x, noise):
        helper(noise)
        return 2 * x

    report = jaxcheck.check_step(step, torch.ones(4), lambda: random.random())
    assert [cause.source for cause in report["cpu-repeat"].causes] == ["python-rng"]
    assert jaxcheck.check_step(step, torch.ones(4), lambda: 1.0).verdict == "identical"
    assert (AVERAGE.any(), call_count, HISTORY["losses"], Statistics.total) == (False, 0, [], 0)


def test_compiled_model_is_compared_without_dynamo_state(training):
    model, optimizer, x = training
    compiled = torch.compile(model, backend="aot_eager")
    assert jaxcheck.check_step(torch_step, compiled, optimizer, x).verdict == "identical"


def test_python_stream_is_a_cause_only_while_unseeded():
    generator = random.Random(0)
    for seed in (0, 2**70, "text", 1.5, None, None):
        random.seed(seed)
        random.getrandbits(32 * generator.choice([0, 1, 623, 624, 100_000]))
        verdict = jaxcheck.check_step(lambda: random.random()).verdict
        assert verdict == ("diverged" if seed is None else "identical"), seed
