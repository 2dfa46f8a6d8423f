"""Both hooks under real pre-commit and git, and the Action's scripts under bash."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from lint_command import CUDA, TRACED, notebook, run
from support import REPOSITORY, git, python, write

TRAIN = """
    import torch
    {}
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        model(torch.ones(2)).sum().backward()
        optimizer.step()
"""


def commit(**options):
    git("add", ".", check=True, **options)
    return git("commit", "-m", "change", **options)


@pytest.fixture
def install(project, tmp_path, monkeypatch):
    """Installs a hook in the project, from a repository that holds this working tree."""
    source = tmp_path / "jaxcheck"
    for name in ("jaxcheck", "checkers", "runtime"):
        shutil.copytree(REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, source)
    git("init", cwd=source, check=True)
    commit(cwd=source)
    revision = git("rev-parse", "HEAD", cwd=source).stdout.strip()
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    git("init", check=True)

    def install(hook, stage):
        repository = {"repo": str(source), "rev": revision, "hooks": [{"id": hook}]}
        write(project, {".pre-commit-config.yaml": json.dumps({"repos": [repository]})})
        python("-m", "pre_commit", "install", "--hook-type", stage, check=True)

    return install


def test_the_lint_hook_passes_old_faults_and_blocks_new_ones(project, install):
    settings = "baseline: known.json\nexclude: [vendor]"
    write(project, {"helpers.py": TRACED["helpers.py"], "old.py": CUDA, ".jaxcheck.yaml": settings})
    run("--write-baseline", "known.json")
    install("jaxcheck", "pre-commit")
    for files in {}, {"vendor/a.py": CUDA}, {"old.py": "import os\n" + CUDA}:
        write(project, files)
        done = commit()
        assert done.returncode == 0 and "Passed" in done.stderr, done.stderr

    # The first fault is in a file that the commit does not touch.
    write(project, {"train.py": TRACED["train.py"], "a.ipynb": notebook(CUDA), "old.py": CUDA * 2})
    done = commit()
    assert done.returncode == 1
    blocks = ["helpers.py:2:5: jit-side-effect", "a.ipynb:cell 1:2:12: hard", "old.py:4:12: hard"]
    assert all(block in done.stderr for block in blocks), done.stderr
    assert "3 warnings in 3 files; 1 in the baseline" in done.stderr


def test_the_run_hook_blocks_a_push_until_the_script_repeats(project, install, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    git("init", "--bare", "../remote", check=True)
    write(project, {".jaxcheck.yaml": "scripts: [train.py]"})
    install("jaxcheck-run", "pre-push")
    for seeding, status, words in ("", 1, "diverged"), ("torch.manual_seed(0)", 0, "Passed"):
        write(project, {"train.py": TRAIN.format(seeding)})
        assert commit().returncode == 0
        done = git("push", "../remote", "HEAD:refs/heads/main")
        assert done.returncode == status and words in done.stdout, done.stdout + done.stderr


def test_the_actions_lint_step(project, tmp_path):
    step = yaml.safe_load((REPOSITORY / "action.yml").read_bytes())["runs"]["steps"][-1]
    assert "${{" not in step["run"]
    (tmp_path / "jaxcheck").symlink_to(sys.prefix)  # in place of the step that installs
    write(project, {"my $(touch ran)/a.py": CUDA, "b.py": CUDA, "shlex.py": "open('ran', 'w')"})
    given = {"ARGS": "'my $(touch ran)' --select portability", "SARIF_FILE": "out put.sarif"}
    assert given.keys() == step["env"].keys()
    environment = os.environ | given | {"RUNNER_TEMP": str(tmp_path)}
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert done.stdout.count("::warning ") == 1 and "file=my $(touch ran)/a.py," in done.stdout
    assert len(json.loads((project / "out put.sarif").read_bytes())["runs"][0]["results"]) == 1
    assert not (project / "ran").exists()
