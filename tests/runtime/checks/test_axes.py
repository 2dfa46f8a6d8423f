import os
import platform

import pytest
import torch
from runtime.checking import marked, mlp, run
from support import write

from jaxcheck_runtime.checks.axes import AXES
from jaxcheck_runtime.protocol.element_arrays import decode_elements
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget

JAX = """
import jax, jax.numpy as jnp, numpy as np, optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
np.random.seed(0)
rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
params = {{"w": jnp.asarray(np.random.randn(64, 64) / 8), "b": jnp.zeros(64)}}
optimizer = optax.adam(1e-3)
state = optimizer.init(params)
@jax.jit
def step(params, state, x):
    x = x + {noise}
    loss, grads = jax.value_and_grad(lambda p: jnp.mean(jnp.tanh(x @ p["w"] + p["b"]) ** 2))(params)
    updates, state = optimizer.update(grads, state)
    return optax.apply_updates(params, updates), state, loss
while True:
    x = jax.device_put(np.random.randn({batch}, 64).astype("f4"), rows)
    params, state, loss = step(params, state, x)
"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def verdicts(report, axes):
    return [report[axis]["verdict"] for axis in axes.split(",")]


@on_x86
@pytest.mark.slow
def test_a_correct_torch_script_is_close_on_other_hardware(project):
    write(project, {"train.py": mlp()})
    status, report = run("--across", "threads,isa,device-count,jit", "--exact", "train.py")
    assert report["threads"]["verdict"] in ("identical", "close", "skipped")
    assert verdicts(report, "device-count,jit") == ["skipped", "skipped"]
    if torch.backends.cpu.get_cpu_capability() != "DEFAULT":
        assert (status, report["isa"]["verdict"]) == (1, "close")
        assert report["isa"]["environment"]["torch instruction set"][1] == "DEFAULT"


@on_x86
@pytest.mark.slow
def test_a_correct_jax_script_is_close_on_every_axis(project):
    write(project, {"train.py": JAX.format(noise=0, batch=128)})
    status, report = run("--across", "isa,device-count,jit", "train.py")
    assert (status, report["verdict"]) == (0, "close")
    assert set(verdicts(report, "isa,device-count,jit")) <= {"identical", "close"}


@pytest.mark.slow
def test_a_growing_batch_and_a_frozen_draw_are_exposed(project):
    faults = {"noise": "np.random.randn(64)", "batch": "64 * jax.device_count()"}
    write(project, {"train.py": JAX.format(**faults)})
    _, report = run("--across", "device-count,jit", "train.py")
    assert verdicts(report, "cpu-repeat,device-count,jit") == ["identical", "diverged", "diverged"]


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs two cores")
def test_core_count_is_named_with_its_line(project):
    source = "import os\nprint(os.cpu_count())\nstate = min(2, len(os.sched_getaffinity(0)))"
    write(project, {"train.py": marked(source)})
    (cause,) = run("--across", "threads", "train.py")[1]["threads"]["causes"]
    assert (cause["source"], cause["line"], cause["confirmed"]) == ("core-count", 3, True)


@on_x86
def test_axis_survives_a_script_that_assigns_xla_flags(project):
    source = """
        import os
        os.environ["XLA_FLAGS"] = "--xla_dump_hlo_as_text"
        state = len(os.environ["XLA_FLAGS"].split())
    """
    write(project, {"train.py": marked(source)})
    trace = SubprocessRunner(RunTarget.from_script("train.py")).run(
        "", RunConfig(1, record_samples=True), AXES["isa"].get_variables(None)
    )
    assert decode_elements(trace.ranks[0].steps[0][0].sample, "int64") == [2]


@pytest.mark.parametrize(
    ("generator", "verdict"), [("random", "diverged"), ("random.Random(1)", "identical")]
)
def test_cache_that_shifts_a_stream_is_named_where_it_is_read(project, generator, verdict):
    source = f"""
        import os, random
        random.seed(0)
        if not os.path.exists("cache"):
            open("cache", "w").write(str({generator}.random()))
        state = float(open("cache").read()) + random.random()
    """
    write(project, {"train.py": marked(source)})
    check = run("--across", "cache", "train.py")[1]["cache"]
    causes = [(cause["source"], cause["line"]) for cause in check.get("causes", ())]
    assert (check["verdict"], causes) == (verdict, [("cache-state", 5)] * (verdict == "diverged"))


def test_no_axis_is_tried_on_a_script_that_does_not_repeat(project):
    write(project, {"train.py": marked("import os\nstate = os.getpid()")})
    assert run("--across", "isa", "train.py")[1]["isa"]["verdict"] == "skipped"
