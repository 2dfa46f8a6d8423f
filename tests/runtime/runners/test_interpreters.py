"""`make test-environments` runs the cases in the oldest and the newest environment."""

import ast
import importlib.util
import json
import random
import sys
import venv
from pathlib import Path

import pytest
import xxhash
from runtime.checking import mlp, run, sources
from support import REPOSITORY, jaxcheck, write

from jaxcheck_runtime.protocol import digests
from jaxcheck_runtime.runners.interpreter import find_default_interpreter, inspect_interpreter

TORCH_REQUIREMENTS = (
    *("torch", "torchgen", "functorch", "filelock", "typing_extensions", "sympy", "mpmath"),
    *("networkx", "jinja2", "markupsafe", "fsspec"),
)
OLDEST = Path(f"{sys.prefix}-environments/oldest")
needs_oldest = pytest.mark.skipif(
    not (OLDEST / ".installed").exists(), reason="needs `make oldest-environment`"
)


def create_environment(directory, *names):
    venv.create(directory, symlinks=True)
    site_directory = Path(inspect_interpreter(str(directory)).site_directory)
    for name in names:
        path = Path(importlib.util.find_spec(name).origin)
        path = path.parent if path.name == "__init__.py" else path
        (site_directory / path.name).symlink_to(path)
    return site_directory


def test_torch_alone_is_enough(project, tmp_path):
    create_environment(tmp_path / "environment", *TORCH_REQUIREMENTS)
    check_absent = (
        "assert not any(map(__import__('importlib').util.find_spec, ['numpy', 'xxhash']))"
    )
    write(project, {"bare.py": mlp(before=check_absent), "train.py": mlp()})
    options = "--once", "--steps", 1, "-o"
    result = jaxcheck("record", "--python", tmp_path / "environment", *options, "a", "bare.py")
    assert result.returncode == 0, result.stdout
    jaxcheck("record", *options, "b", "train.py")
    assert run("a", "b", command="compare")[1]["verdict"] == "identical"


def test_the_c_function_gives_the_digest_of_stored_traces():
    compute_digest = digests._load_c_function(importlib.util.find_spec("xxhash._xxhash").origin)
    generator = random.Random(0)
    for size in (0, 1, 16, 17, 240, 241, 100_000):
        data = generator.randbytes(size)
        assert compute_digest(memoryview(data)) == xxhash.xxh3_128_hexdigest(data)


def test_magics_need_no_ipython_beside_the_notebook(project, tmp_path):
    create_environment(tmp_path / "environment")
    source = "output = !echo text\nraise OSError(output)"
    Path("a.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": source}]}))
    check = run("--python", tmp_path / "environment", "a.ipynb")[1]["cpu-repeat"]
    assert check["reason"] == "OSError: ['text']"


def test_a_tool_installation_uses_the_active_environment(tmp_path, monkeypatch):
    create_environment(tmp_path / "active")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "active"))
    assert find_default_interpreter().path == sys.executable
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert find_default_interpreter().path == str(tmp_path / "active/bin/python")


def test_an_old_release_is_refused(project, tmp_path):
    site_directory = create_environment(tmp_path / "environment")
    write(site_directory, {"jax/__init__.py": "__version__ = '0.4.37'"})
    write(project, {"train.py": "import jax"})
    status, report = run("--python", tmp_path / "environment", "train.py")
    reason = "jax 0.4.37 is too old: jaxcheck needs 0.4.38 or later"
    assert (status, report["cpu-repeat"]["reason"]) == (2, reason)
    write(site_directory, {"sitecustomize.py": "import sys; sys.version_info = 3, 9"})
    for path, message in ((tmp_path / "environment", "is Python 3.9"), ("none", "no Python")):
        result = jaxcheck("run", "--python", path, "train.py")
        assert (result.returncode, message in result.stderr) == (2, True)


def test_the_probe_imports_only_what_a_framework_brings():
    package = REPOSITORY / "runtime/jaxcheck_runtime"
    for path in (*package.glob("probe/**/*.py"), *package.glob("introspection/*.py")):
        tree = ast.parse(path.read_text(), feature_version=(3, 10))
        names = {node.module for node in tree.body if isinstance(node, ast.ImportFrom)}
        names |= {x.name for node in tree.body if isinstance(node, ast.Import) for x in node.names}
        allowed = {"jaxcheck_runtime", "torch", "jax", *sys.stdlib_module_names}
        allowed |= {"numpy"} if path.parent.name == "jax" or "twister" in path.name else set()
        assert {name.partition(".")[0] for name in names} <= allowed, path


@needs_oldest
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_cause_is_proved_in_the_oldest_environment(project, framework):
    script = REPOSITORY / "examples" / framework / "faulty.py"
    check = run("--python", OLDEST, script)[1]["cpu-repeat"]
    assert (sources(check), check["setup"]["python"][:4]) == ({"numpy-rng"}, "3.10")


@needs_oldest
@pytest.mark.slow
def test_the_default_that_changed_between_two_environments_is_named(project):
    source = """
        import jax
        weight = jax.random.normal(jax.random.key(0), (32,))
        for _ in range(3):
            weight = weight - 0.1 * jax.grad(lambda weight: (weight**2).sum())(weight)
    """
    write(project, {"train.py": source})
    status, report = run("--base-python", OLDEST, "train.py", command="diff")
    (cause,) = report["diff"]["causes"]
    assert (status, cause["source"], cause["line"]) == (1, "environment", 2)
    assert "JAX_THREEFRY_PARTITIONABLE=False" in cause["help"]
    assert report["diff"]["packages"]["jax"][1] == "0.4.38"
