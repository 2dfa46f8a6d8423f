"""These need an accelerator. second_device/ covers as much of the same logic as a CPU can."""

import functools

import pytest
from runtime.checking import mlp, run, sources
from support import python, write

from jaxcheck_runtime.introspection.platform_info import may_have_accelerator

pytestmark = pytest.mark.gpu

# Asked in another process, so that this one holds none of the device's memory.
QUESTIONS = {
    "cuda": "import torch; assert torch.cuda.is_available()",
    "tf32": "import torch; assert torch.cuda.get_device_capability() >= (8, 0)",
    "jax": "import jax; assert jax.default_backend() == 'gpu'",
}
INDEX_ADD = """
import torch
torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
weight = torch.randn(200_000, 16).to(device).requires_grad_()
optimizer = torch.optim.SGD([weight], lr=0.1)
while True:
    bins = torch.randint(8, (200_000,)).to(device)
    totals = torch.zeros(8, 16, device=device).index_add_(0, bins, weight)
    optimizer.zero_grad()
    totals.square().mean().mul(1e-3).backward()
    optimizer.step()
"""
SCATTER_ADD = """
import jax, jax.numpy as jnp
weight = jax.random.normal(jax.random.key(0), (200_000, 16))
bins = jax.random.randint(jax.random.key(1), (200_000,), 0, 8)
def loss(weight, bins):
    return 1e-3 * jnp.mean(jnp.zeros((8, 16)).at[bins].add(weight) ** 2)
step = jax.jit(lambda weight, bins: weight - 0.1 * jax.grad(loss)(weight, bins))
while True:
    weight = step(weight, bins)
"""
ONE_STEP = """
import jaxcheck, torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
def step(model, optimizer, x):
    model(x).square().mean().backward()
    optimizer.step()
optimizer = torch.optim.Adam(model.parameters())
print(*(c.verdict for c in jaxcheck.check_step(step, model, optimizer, torch.randn(64, 64)).checks))
"""


@functools.cache
def has(feature):
    return may_have_accelerator() and python("-c", QUESTIONS[feature]).returncode == 0


def need(feature):
    if not has(feature):
        pytest.skip(f"no {feature} accelerator")


def check(project, feature, source):
    need(feature)
    write(project, {"train.py": source})
    return run("--require-accelerator", "train.py")


def test_a_seeded_mlp_repeats_and_is_close_to_the_cpu(project):
    status, report = check(project, "cuda", mlp())
    assert status == 0
    assert [each["verdict"] for each in report["checks"]] == ["identical", "identical", "close"]


def test_a_script_that_stays_on_the_cpu_has_not_passed(project):
    status, report = check(project, "cuda", mlp().replace(".to(device)", ""))
    assert (status, report["accelerator-repeat"]["reason"]) == (2, "the script stayed on the CPU")


def test_a_script_that_needs_cuda_is_not_portable(project):
    _, report = check(project, "cuda", mlp().replace(".to(device)", ".cuda()"))
    assert report["accelerator-repeat"]["verdict"] == "identical"
    assert "not portable" in report["cpu-vs-accelerator"]["reason"]
    assert report["cpu-vs-accelerator"]["error"]["line"] == 5


def test_index_add_is_a_kernel_cause(project):
    (cause,) = check(project, "cuda", INDEX_ADD)[1]["accelerator-repeat"]["causes"]
    assert (cause["source"], cause["op"], cause["line"]) == ("kernel", "index_add_", 8)
    assert "use_deterministic_algorithms" in cause["help"]


def test_dropout_is_device_rng_and_its_arithmetic_is_close(project):
    across = check(project, "cuda", mlp("nn.Dropout()"))[1]["cpu-vs-accelerator"]
    assert (sources(across), across["arithmetic"]) == ({"device-rng"}, "close")
    assert (across["causes"][0]["line"], across["causes"][0]["confirmed"]) == (10, True)


def test_tf32_is_precision(project):
    source = mlp(before="torch.backends.cuda.matmul.allow_tf32 = True")
    (cause,) = check(project, "tf32", source)[1]["cpu-vs-accelerator"]["causes"]
    assert (cause["source"], cause["line"], cause["confirmed"]) == ("precision", 7, True)


def test_a_jax_scatter_add_is_a_kernel_cause(project):
    (cause,) = check(project, "jax", SCATTER_ADD)[1]["accelerator-repeat"]["causes"]
    assert (cause["source"], cause["line"]) == ("kernel", 5)
    assert "xla_gpu_deterministic_ops" in cause["help"]


def test_one_step_is_checked_on_both_devices():
    need("cuda")
    assert python("-c", ONE_STEP).stdout.split() == ["identical", "identical", "close"]
