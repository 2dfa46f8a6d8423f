"""Two real processes on loopback, under the launchers that people use."""

import socket
import sys

import pytest
from runtime.checking import repeat, run
from support import jaxcheck, write

GLOO = """
import os, sys, torch, torch.distributed as dist
def train(rank=None):
    address = f"tcp://127.0.0.1:{sys.argv[-1]}"
    options = {} if rank is None else dict(init_method=address, rank=rank, world_size=2)
    dist.init_process_group("gloo", **options)
    torch.manual_seed(dist.get_rank())
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 1))
    while True:
        x = torch.randn(8, 4)
        model(x).square().mean().backward()
        for weight in model.parameters():
            dist.all_reduce(weight.grad)
            weight.data -= 0.1 * weight.grad
        model.zero_grad()
if __name__ == "__main__":
    train() if "RANK" in os.environ else torch.multiprocessing.spawn(train, nprocs=2)
"""
JAX = """
import subprocess, sys
if len(sys.argv) == 2:
    ranks = [subprocess.Popen([sys.executable, *sys.argv, rank]) for rank in "01"]
    sys.exit(max(rank.wait() for rank in ranks))
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
rank = int(sys.argv[2])
address = f"127.0.0.1:{sys.argv[1]}"
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
step = jax.jit(lambda w, x: w - 0.1 * jax.grad(lambda w: jnp.mean((x @ w - 1) ** 2))(w))
w = np.zeros(4, np.float32)
while True:
    x = np.random.rand(8, 4) if rank else np.ones((8, 4))
    w = step(w, jax.make_array_from_process_local_data(rows, x.astype(np.float32)))
"""


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_spawned_ranks_are_each_compared_with_themselves(project, port):
    write(project, {"train.py": GLOO})
    check = repeat("train.py", port)
    assert (check["verdict"], check["ranks"], check["steps"]) == ("identical", 2, 3)


@pytest.mark.slow
def test_torchrun_is_recorded_and_the_rank_is_named(project, port):
    launcher = ["--", sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "train.py"]
    for trace, scale in (("a", "1"), ("b", "(1 + dist.get_rank())")):
        write(project, {"train.py": GLOO.replace("x = ", f"x = {scale} * ")})
        assert "3 steps of 2 ranks" in jaxcheck("record", "-o", trace, *launcher).stdout
    where = run("a", "b", command="compare")[1]["compare"]["first_divergence"]
    assert (where["step"], where["rank"], where["tensor"]) == (1, 1, "input")


@pytest.mark.slow
def test_a_cause_on_one_jax_process_is_found(project, port):
    write(project, {"train.py": JAX})
    check = repeat("train.py", port)
    assert (check["ranks"], check["first_divergence"]["rank"]) == (2, 1)
    assert [(cause["source"], cause["line"]) for cause in check["causes"]] == [("numpy-rng", 14)]
