"""The command and the pylint plugin give the same findings."""

import json
import re

import pytest
from lint_command import CUDA, TRACED, run_pylint
from support import jaxcheck, python, write

FILES = TRACED | {"place.py": CUDA}
EXPECTED = {("jit-side-effect", "helpers.py", 2, 5), ("hardcoded-device", "place.py", 2, 12)}


def pylint(*arguments, **options):
    _, messages = run_pylint(*arguments, **options)
    return {(m["symbol"], m["path"], m["line"], m["column"] + 1) for m in messages}


def in_text(output):
    found = re.findall(r"^(\S+):(\d+):(\d+): ([a-z-]+): ", output, re.MULTILINE)
    return {(rule, path, int(line), int(column)) for path, line, column, rule in found}


def test_text_and_json(project):
    write(project, FILES)
    text, data = jaxcheck("lint"), jaxcheck("lint", "--format", "json")
    assert text.returncode == data.returncode == 1
    assert in_text(text.stdout) == EXPECTED
    findings = json.loads(data.stdout)["findings"]
    assert {(f["rule"], f["path"], f["line"], f["column"]) for f in findings} == EXPECTED
    assert [(r["path"], r["line"]) for r in findings[0]["related"]] == [
        ("train.py", 4),
        ("train.py", 6),
    ]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_pylint(project, jobs):
    write(project, FILES)
    assert pylint("-j", jobs, *FILES) == EXPECTED


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_disable_comment_covers_only_its_own_file(project, jobs):
    disabled = "# pylint: disable=hardcoded-device\ndef move(x):\n    return x.cuda()\n"
    write(project, FILES | {"z_last.py": disabled})
    assert pylint("-j", jobs, *FILES, "z_last.py") == EXPECTED


def test_pylint_checks_an_editors_unsaved_text(project):
    write(project, FILES)
    found = pylint("--from-stdin", "helpers.py", input="\n\ndef report(w):\n    print(w)\n")
    assert found == {("jit-side-effect", "helpers.py", 4, 5)}


def test_unreadable_files_are_named_and_the_rest_are_checked(project):
    write(project, FILES | {"broken.py": "def f(:\n"})
    done = jaxcheck("lint", "--format", "json", ".", "absent.py")
    report = json.loads(done.stdout)
    assert done.returncode == 2
    assert len(report["findings"]) == len(EXPECTED)
    errors = {error["path"]: error["message"] for error in report["errors"]}
    assert errors.keys() == {"absent.py", "broken.py"}
    assert "No such file" in errors["absent.py"]
    assert "line 1" in errors["broken.py"]


def test_notes_do_not_fail_by_default(project):
    write(project, {"noise.py": "import torch\n\ndef noise():\n    return torch.randn(3)\n"})
    assert jaxcheck("lint").returncode == 0
    assert jaxcheck("lint", "--fail-on", "note").returncode == 1


def test_linting_imports_no_framework_and_runs_no_code(project):
    write(project, {"effect.py": "import torch, jax\nopen('ran', 'w')\n"})
    done = python("-X", "importtime", "-m", "jaxcheck", "lint")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert imported.isdisjoint({"torch", "jax", "numpy", "pylint", "astroid"})
    assert not (project / "ran").exists()
