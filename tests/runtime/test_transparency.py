"""The script cannot tell that it is watched, and computes the same bits as under plain Python."""

import pytest
from runtime.checking import marked, repeat
from support import python, write

TORCH = """
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.Dropout(), nn.Linear(64, 1))
optimizer = torch.optim.AdamW(model.parameters())
data = torch.utils.data.DataLoader(torch.randn(256, 64), 64, shuffle=True, num_workers=1)
for x in data:
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
model[1].running_mean.resize_(4096)[64:] = 0  # which `Tensor.numpy()` would have forbidden
final = b"".join(x.numpy().tobytes() for x in model.state_dict().values())
"""
JAX = """
import functools, jax, jax.numpy as jnp
@functools.partial(jax.jit, donate_argnums=0)
def step(w, key):
    x = jax.random.normal(key, (64, 64), w.dtype)
    return w - 0.01 * jax.grad(lambda w: jnp.tanh(x @ w).sum())(w)
final = b""
for dtype in (jnp.float32, jnp.bfloat16):
    w = jnp.eye(64, dtype=dtype)
    for key in jax.random.split(jax.random.key(0), 4):
        old, w = w, step(w, key)
        assert old.is_deleted()
    final += w.tobytes()
"""
SURROUNDINGS = """
import datetime, os, pickle, sys, time, warnings
import json as library
class Holder:
    clock, opener = time.time, open
Holder().clock(), pickle.loads(pickle.dumps(time.time))(), pickle.dumps(datetime.datetime.now())
final = repr([
    __name__, sys.argv[1:], [os.path.basename(entry) for entry in sys.path], sys.flags,
    sys.modules["sitecustomize"].WHOSE, type(library.__loader__), os.stat in os.supports_fd,
    "numpy" in sys.modules,
]).encode()
import jaxcheck
jaxcheck.mark(state=1)
"""


@pytest.mark.parametrize(
    ("source", "form"),
    [
        (TORCH, "train.py"),
        (JAX, "train.py"),
        (SURROUNDINGS, "train.py"),
        (SURROUNDINGS, "-m train"),
    ],
    ids=["torch", "jax", "script", "module"],
)
def test_results_equal_those_of_plain_python(project, tmp_path, monkeypatch, source, form):
    ending = "open('../out/final', 'ab').write(final)"
    write(project, {"train.py": source + ending, "site/sitecustomize.py": "WHOSE = 'theirs'"})
    (tmp_path / "out").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    arguments = [*form.split(), "--steps", "1", "-m", "--", "a b"]
    assert python(*arguments).stderr == ""
    plain = (tmp_path / "out/final").read_bytes()
    assert repeat("--writable", "../out", "--steps", 100, *arguments)["verdict"] == "identical"
    assert (tmp_path / "out/final").read_bytes() == 3 * plain


def test_a_script_cannot_bring_the_gpu_back_into_a_cpu_run(project):
    source = "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'\n"
    source += "state = os.system('test -z $CUDA_VISIBLE_DEVICES') and os.getpid()"
    write(project, {"train.py": marked(source)})
    assert repeat("train.py")["verdict"] == "identical"


def test_plot_window_does_not_block(project):
    library = {"matplotlib/__init__.py": "", "matplotlib/pyplot.py": "def show(): raise SystemExit"}
    source = "import matplotlib.pyplot as plt\nplt.show()\nstate = 0"
    write(project, {"train.py": marked(source), **library})
    assert repeat("train.py")["verdict"] == "identical"
