"""Each case states its verdict and causes, and marks the lines at which a cause may point.

The labels are model-written, and were checked by running the cases.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from runtime.checking import run, sources
from support import REPOSITORY

# `make test-environments` sets these. A case is a script, or a directory with a `main.py`.
PYTHON = os.getenv("JAXCHECK_TEST_PYTHON")
DIRECTORY = Path(os.getenv("JAXCHECK_TEST_CASES") or Path(__file__).with_name("cases")).resolve()
CASES = [
    pytest.param(
        path,
        id=path.relative_to(DIRECTORY).parts[0].removesuffix(".py"),
        marks=[pytest.mark.slow] if "# suite: slow" in path.read_text() else [],
    )
    for path in sorted([*DIRECTORY.glob("*.py"), *DIRECTORY.glob("*/main.py")])
]
STATUS = {"identical": 0, "diverged": 1, "failed": 2, "inconclusive": 2}


@pytest.mark.parametrize("case", CASES)
def test_case(project, case):
    labels = dict(re.findall(r"^# (verdict|cause|first|args): (.*)$", case.read_text(), re.M))
    if case.name == "main.py":
        shutil.copytree(case.parent, project, dirs_exist_ok=True)
    shutil.copy(case, "main.py")
    paths = set(project.rglob("*"))
    origins = {
        (str(path), number)
        for path in Path().rglob("*.py")
        for number, line in enumerate(path.read_text().split("\n"), 1)
        if line.endswith("# origin")
    }
    arguments = "main.py", *shlex.split(labels.get("args", ""))
    status, report = run(*(("--python", PYTHON) if PYTHON else ()), *arguments)
    check = report["cpu-repeat"]
    if PYTHON and check["verdict"] == "failed" != labels["verdict"]:
        plain = subprocess.run([PYTHON, *arguments], capture_output=True, text=True, timeout=300)
        if check["reason"] in plain.stderr:
            pytest.skip(f"fails there without jaxcheck too: {check['reason']}")
    assert (check["verdict"], status) == (labels["verdict"], STATUS[labels["verdict"]]), check
    assert sources(check) == set(labels.get("cause", "").replace(",", " ").split())
    for cause in check.get("causes", ()):
        assert (cause["path"], cause["line"]) in origins, cause
        assert cause["confirmed"] == (cause["source"] != "unknown")
    if "first" in labels:
        where = check["first_divergence"]
        assert f"step {where['step']} {where['tensor']}" == labels["first"]
    assert set(project.rglob("*")) == paths


# The README's commands cover torch.
@pytest.mark.parametrize("framework", [pytest.param("torch", marks=pytest.mark.slow), "jax"])
@pytest.mark.parametrize(("name", "verdict"), [("faulty", "diverged"), ("fixed", "identical")])
def test_examples(project, framework, name, verdict):
    check = run(REPOSITORY / "examples" / framework / f"{name}.py")[1]["cpu-repeat"]
    assert (check["verdict"], check["steps"]) == (verdict, 3)
    assert "notes" not in check  # `import jax` draws from NumPy, which is not the script's doing
