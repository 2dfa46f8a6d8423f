"""The cache never changes an answer."""

import os
import pickle
import random
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from lint_command import CUDA, NOISE, TRACED, found, notebook, run
from support import write

from jaxcheck_checkers import project_checker
from jaxcheck_checkers.frontend import loader, parse
from jaxcheck_checkers.frontend.cache import CacheFile

EXPECTED = {("jit-side-effect", "helpers.py", 2)}
NAMES = ["train.py", "helpers.py", "helpers/__init__.py", "sub/helpers.py", "tour.ipynb"]
SOURCES = [
    *(textwrap.dedent(source).lstrip() for source in TRACED.values()),
    "from company import fast\nfrom helpers import report\nstep = fast(report)\n",
    "import helpers\nhelpers.noise()\n",
    "def report(w):\n    abs(w)\n",
    CUDA,
    CUDA.replace("cuda", "cpu_"),  # of the same size
    CUDA.rstrip() + "  # jaxcheck: ignore\n",
    NOISE,
    notebook(CUDA),
    "def broken(:\n",
    "",
]
SETTINGS = {
    ".jaxcheck.yaml": ["", "ignore: [purity]", "exclude: [sub]", "jit-wrappers: [company.fast]"],
    ".gitignore": ["", "train.py", "helpers/"],
}


def change(project, chance):
    present = [name for name in [*NAMES, *SETTINGS] if (project / name).exists()]
    name, action = chance.choice(NAMES), chance.random()
    if action < 0.1 and present:
        (project / chance.choice(present)).unlink()
    elif action < 0.25 and (sources := [entry for entry in present if entry in NAMES]):
        (project / name).parent.mkdir(exist_ok=True)
        (project / chance.choice(sources)).replace(project / name)
    elif action < 0.4:
        name = chance.choice(list(SETTINGS))
        write(project, {name: chance.choice(SETTINGS[name])})
    else:
        source = chance.choice(SOURCES)
        write(project, {name: notebook(source) if name.endswith(".ipynb") else source})
        os.utime(project / name, (0, 0))  # as an archive or `cp -p` leaves it


@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_cached_and_fresh_results_agree(project, monkeypatch, seed):
    monkeypatch.setattr(loader, "_SETTLED_NANOSECONDS", 15_000_000)  # so that stamps take part
    chance, seen = random.Random(seed), set()
    write(project, TRACED)
    for _ in range(50):
        change(project, chance)
        time.sleep(chance.choice([0, 0.02]))
        arguments = ["--format", "json", chance.choice([".", ".", *NAMES])]
        cached, fresh = run(*arguments), run("--no-cache", *arguments)
        assert (cached.exit_code, cached.stdout) == (fresh.exit_code, fresh.stdout)
        seen.add(fresh.stdout)
    assert len(seen) > 10


def test_a_warm_run_parses_nothing_and_reads_no_other_notebook(project, monkeypatch):
    monkeypatch.setattr(loader, "_SETTLED_NANOSECONDS", 0)
    write(project, TRACED | {"plots.ipynb": notebook("x = 1")})
    found()
    opened, parsed, read_bytes = [], [], parse.read_bytes
    monkeypatch.setattr(parse, "read_bytes", lambda p: opened.append(p.name) or read_bytes(p))
    monkeypatch.setattr(loader, "parse_module", parsed.append)
    assert found("helpers.py") == EXPECTED
    assert (set(opened), parsed) == (set(TRACED), [])


def test_no_cache_writes_nothing(project):
    write(project, TRACED)
    assert found("--no-cache") == EXPECTED
    assert list(Path(os.environ["XDG_CACHE_HOME"]).iterdir()) == []


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


def test_a_damaged_or_foreign_cache_does_no_harm(project):
    write(project, {"helpers.py": CUDA})
    found()
    path = CacheFile(project, ".syntax", parse.ParsedModule).path
    stale = path.read_bytes()
    write(project, TRACED)
    found()
    good, chance = path.read_bytes(), random.Random(0)
    spots = chance.sample(range(len(good)), 20)
    flipped = [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in spots]
    for content in [b"", good[:-1], good * 2, stale, pickle.dumps(Touch()), *flipped]:
        path.write_bytes(content)
        assert found() == EXPECTED
    assert not (project / "ran").exists()


@pytest.mark.parametrize("obstacle", ["read-only", "a file", "a folder"])
def test_a_cache_that_cannot_be_written_does_no_harm(project, obstacle):
    write(project, TRACED)
    path = CacheFile(project, ".syntax", parse.ParsedModule).path
    if obstacle == "read-only":
        path.parent.mkdir(mode=0o500)
    elif obstacle == "a file":
        path.parent.touch()
    else:
        path.mkdir(parents=True)
    assert found() == found() == EXPECTED


def test_runs_may_share_the_cache(project):
    write(project, TRACED)
    command = [sys.executable, "-m", "jaxcheck", "lint"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert {entry.communicate()[0] for entry in runs} == {run().stdout}
    cache = CacheFile(project, ".syntax", parse.ParsedModule)
    assert {path.suffix for path in cache.path.parent.iterdir()} == {".syntax", ".results"}
    assert len(cache.load()) == len(TRACED)


LAYERS = """
import torch

class Block(torch.nn.Module):
    def forward(self, x):
        return x

def scale(x):
    return x
"""
MODEL = """
from .layers import Block, scale

def build(x):
    return scale(x)[1], Block()(x)
"""


@pytest.mark.parametrize(
    ("statement", "expected_names", "expected_rules"),
    [
        ("return x + 1", {"layers"}, set()),
        ("return listdir(x)", {"layers", "model"}, {"unordered-input"}),
    ],
)
def test_edit_analyses_a_calling_library_only_if_it_can_matter(
    project, monkeypatch, statement, expected_names, expected_rules
):
    layers = "from os import listdir" + LAYERS
    write(project, {"net/__init__.py": "", "net/layers.py": layers, "net/model.py": MODEL})
    assert found() == set()
    names, analyze = set(), project_checker.analyze_entry_point
    monkeypatch.setattr(
        project_checker,
        "analyze_entry_point",
        lambda interpreter, key: names.add(Path(key).name) or analyze(interpreter, key),
    )
    write(project, {"net/layers.py": layers.replace("return x", statement)})
    assert {rule for rule, _, _ in found("net/layers.py")} == expected_rules
    assert names == expected_names
