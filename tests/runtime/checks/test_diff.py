import json
import os
import shutil
from pathlib import Path

import pytest
from runtime.checking import marked, run
from runtime.sandboxing import take_snapshot
from support import git, jaxcheck, python, write

SETTINGS = "".join(f"value_{index} = {index}\n\n" for index in range(8))
SCRIPT = marked("from settings import *\nstate = value_1 + value_5")
TORCH_SCRIPT = """
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)
    def forward(self, x):
        return self.second(torch.tanh(self.first(x)) * 3 / 7)
torch.manual_seed(0)
model = Net()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.01)
for step in range(30):
    x = torch.randn(8, 16)
    loss = (model(x) - x).square().mean() * (1 if step < 25 else 1.0)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, loss.item())
"""


def commit(files, message="Change"):
    write(Path.cwd(), files)
    for arguments in (["init"], ["add", "--all"], ["commit", "--allow-empty", "-m", message]):
        assert git(*arguments).returncode == 0
    return git("rev-parse", "HEAD").stdout.strip()


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def run_diff(*arguments, **environment):
    status, report = run(*arguments, command="diff", **environment)
    return status, report["diff"]


def get_locations(check):
    assert all(cause["confirmed"] and cause["source"] == "code" for cause in check["causes"])
    return [(cause.get("commit"), cause["path"], cause.get("line")) for cause in check["causes"]]


@pytest.mark.parametrize("isolation", ["best", "view"])
def test_the_base_is_imported_by_absolute_path_and_nothing_is_touched(project, isolation):
    source = marked("import settings, removed\nstate = settings.rate + len(open('data').read())")
    commit({"train.py": source, "src/settings.py": "rate = 1", "src/removed.py": ""})
    write(project, {"data": "untracked", "src/settings.py": "rate = 2", "removed.py": ""})
    Path("src/removed.py").unlink()
    git("add", "removed.py")
    python("-m", "compileall", "src")
    snapshot = take_snapshot(project)
    environment = {"PYTHONPATH": f"{project}/src", "JAXCHECK_ISOLATION": isolation}
    status, check = run_diff("--steps", 2, "train.py", **environment)
    assert (status, get_locations(check)) == (1, [(None, "src/settings.py", 1)])
    assert take_snapshot(project) == snapshot


def test_each_commit_that_moved_the_numbers_is_found_among_broken_and_merged_ones(project):
    base = commit({"train.py": SCRIPT, "settings.py": SETTINGS})
    commit({"train.py": "broken("})
    edit("settings.py", "value_1 = 1", "value_1 = 100")
    first = commit({})
    commit({"train.py": SCRIPT})
    git("checkout", "-b", "feature")
    edit("settings.py", "value_5 = 5", "value_5 = 50")
    edit("settings.py", "value_7 = 7", "value_7 = 70")
    second = commit({})
    commit({"README": "text"})
    git("checkout", "-")
    git("merge", "--no-ff", "feature")
    edit("settings.py", "value_0 = 0", "# moves every line\nvalue_0 = 0")
    status, check = run_diff("--steps", 1, "--base", base, "train.py")
    assert (status, get_locations(check)) == (
        1,
        [(first, "settings.py", 4), (second, "settings.py", 12)],
    )


def test_hunks_that_run_only_together_are_stepped_over(project):
    commit({"train.py": SCRIPT, "settings.py": SETTINGS})
    edit("settings.py", "value_1 =", "renamed =")
    edit("settings.py", "value_5 = 5", "value_5 = 6")
    edit("train.py", "value_1", "renamed")
    assert get_locations(run_diff("--steps", 1, "train.py")[1]) == [(None, "settings.py", 11)]


def test_a_changed_submodule_is_not_identical(project, tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    with monkeypatch.context() as context:
        context.chdir(tmp_path / "library")
        commit({"settings.py": SETTINGS})
    commit({"train.py": SCRIPT.replace("from settings", "from library.settings")})
    git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library")
    commit({})
    edit("library/settings.py", "value_5 = 5", "value_5 = 6")
    check = run_diff("--steps", 1, "train.py")[1]
    assert get_locations(check) == [(None, "library/settings.py", 11)]


def test_a_printed_result_counts_but_its_format_does_not(project):
    source = """
        import jaxcheck
        for step in range(3):
            jaxcheck.mark(step=True, state=step)
            print("step", step, "score", step / 7)
    """
    commit({"train.py": source})
    edit("train.py", '"step", step, "score", step / 7', 'f"step {step + 1} score {step / 7:.3f}"')
    assert run_diff("train.py")[1]["verdict"] == "identical"
    edit("train.py", "/ 7", "/ 8")
    assert get_locations(run_diff("train.py")[1]) == [(None, "train.py", 4)]


def test_a_script_that_does_not_repeat_is_inconclusive(project):
    commit({"train.py": marked("import random\nstate = random.random()")})
    status, report = run("--steps", 1, "train.py", command="diff")
    assert (status, report["verdict"]) == (2, "inconclusive")
    assert report["cpu-repeat"]["causes"][0]["source"] == "python-rng"


def test_base_arguments_replace_the_scripts_and_need_no_repository(project):
    write(project, {"train.py": marked("import sys\nstate = int(sys.argv[4])")})
    arguments = "train.py", "--name", "new", "--workers", 2
    assert run_diff("--steps", 1, "--base-args", "--name old --workers 2", *arguments)[0] == 0
    status, check = run_diff("--steps", 1, "--base-args", "--name old --workers 0", *arguments)
    (cause,) = check["causes"]
    assert (status, cause["source"], cause["confirmed"]) == (1, "arguments", True)
    assert cause["message"].startswith("`--workers 2` in place of `--workers 0`")


def test_what_cannot_be_compared_is_named(project, tmp_path, monkeypatch):
    def get_error(*arguments):
        result = jaxcheck("diff", *arguments)
        assert result.returncode == 2
        return result.stderr + result.stdout

    write(project, {"train.py": "raise OSError", "new.py": ""})
    assert "not a git repository" in get_error("train.py")
    Path("new.py").unlink()
    commit({})
    write(project, {"train.py": marked("state = 1"), "new.py": ""})
    assert "has no revision nowhere" in get_error("--base", "nowhere", "train.py")
    assert "HEAD has no new.py" in get_error("new.py")
    assert "is in a writable directory" in get_error("--writable", ".", "train.py")
    assert "the base does not run: OSError" in get_error("--steps", 1, "train.py")
    commit({})
    git("clone", "--depth=1", f"file://{project}", tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "shallow clone" in get_error("--base", "HEAD~1", "train.py")


def test_a_hunk_in_a_notebook_is_given_by_cell(project):
    def write_notebook(rate, count):
        sources = ["title", f"other = {count}\n\nrate = {rate}", marked("state = rate")]
        kinds = ["markdown", "code", "code"]
        cells = [
            {"cell_type": kind, "source": source, "execution_count": count}
            for kind, source in zip(kinds, sources, strict=True)
        ]
        Path("train.ipynb").write_text(json.dumps({"cells": cells}, indent=1))

    write_notebook(1, 1)
    commit({})
    write_notebook(2, 2)
    (cause,) = run_diff("--steps", 1, "train.ipynb")[1]["causes"]
    assert (cause["cell"], cause["line"], cause["code"]) == (2, 3, "rate = 2")


def test_a_renamed_layer_is_identical(project):
    commit({"train.py": TORCH_SCRIPT})
    edit("train.py", "first", "hidden")
    status, check = run_diff("train.py")
    assert (status, check["verdict"], check["steps"]) == (0, "identical", 30)


@pytest.mark.slow
def test_a_small_change_of_the_optimizer_is_found_beside_rounding_and_renaming(project):
    commit({"train.py": TORCH_SCRIPT})
    edit("train.py", "first", "hidden")
    edit("train.py", "* 3 / 7", "* (3 / 7)")
    edit("train.py", "weight_decay=0.01", "weight_decay=0.03")
    check = run_diff("train.py")[1]
    assert get_locations(check) == [(None, "train.py", 11)]
    assert "is close to" in check["causes"][0]["proof"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("* 3 / 7", "* (3 / 7)", "close"),
        ("else 1.0)", "else 2.0) * 3 / 3", "diverged"),
        ("(model(x) - x)", "(torch.autocast('cpu')(model)(x) - x)", "diverged"),
    ],
)
def test_torch_verdicts(project, old, new, verdict):
    commit({"train.py": TORCH_SCRIPT})
    edit("train.py", old, new)
    assert run_diff("train.py")[1]["verdict"] == verdict


@pytest.mark.slow
@pytest.mark.parametrize(("divisor", "verdict"), [("count", "close"), ("1", "diverged")])
def test_gradient_accumulation(project, divisor, verdict):
    source = f"""
        import sys, torch
        torch.manual_seed(0)
        count, model = int(sys.argv[1]), torch.nn.Linear(16, 16)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(12):
            optimizer.zero_grad()
            for x in torch.randn(32, 16).chunk(count):
                ((model(x) - x).square().mean() / {divisor}).backward()
            optimizer.step()
    """
    write(project, {"train.py": source})
    assert run_diff("--base-args", 1, "train.py", 4)[1]["verdict"] == verdict


def test_a_trace_says_where_it_came_from(project):
    first = commit({"train.py": marked("state = 1"), ".gitignore": "*.trace"})
    environment = os.environ | {"API_TOKEN": "from-environment"}
    arguments = "train.py", "--api-key", "hunter2222", "from-environment"
    jaxcheck("record", "-o", "a.trace", *arguments, env=environment)
    shutil.copy("train.py", "other.py")
    second = commit({})
    edit("train.py", "state = 1", "state = 1  # edited")
    jaxcheck("record", "-o", "b.trace", "other.py")
    status, report = run("a.trace", "b.trace", command="compare")
    assert (status, report["compare"]["environment"]) == (
        0,
        {
            "command": ["train.py --api-key [redacted] [redacted]", "other.py"],
            "commit": [first, second],
            "tree": ["clean", "dirty"],
        },
    )
    assert b"hunter2222" not in Path("a.trace").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        pytest.param("ones(2, 16)", "ones(2, 16) * 9", 20, marks=pytest.mark.slow),
        ("output.mean()", "output.sum()", 21),
    ],
)
def test_rounding_in_the_training_hides_no_change_of_the_results(project, old, new, line):
    evaluation = """
with torch.no_grad():
    output = model(torch.ones(2, 16))
    print("score", output.mean().item())
"""
    commit({"train.py": TORCH_SCRIPT.replace("range(30)", "range(4)").rstrip() + evaluation})
    edit("train.py", "* 3 / 7", "* (3 / 7)")
    edit("train.py", old, new)
    status, check = run_diff("train.py")
    assert (status, get_locations(check)) == (1, [(None, "train.py", line)])
