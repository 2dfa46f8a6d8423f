import json
import random
from pathlib import Path

import pytest
from lint_command import CUDA, NOISE, found, notebook, run
from support import write

STORED = Path(__file__).parent / "baselines"
MODEL = """\
warm.cuda()

class Net:
    def place(self, x):
        x = x.to('cuda')  # once
        if x.ready:
            x = x.to('cuda')
"""
FILES = {"src/modèle.py": MODEL, "tour.ipynb": notebook("md:Tour", "model.cuda()")}


def new(*arguments):
    return {(path, line) for _, path, line in found("--baseline", "known.json", *arguments)}


def entries():
    return [(e["path"], e["rule"]) for e in json.loads(Path("known.json").read_bytes())["findings"]]


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.stem)
def test_stored_baselines_still_apply(project, stored):
    write(project, FILES)
    (project / "known.json").write_bytes(stored.read_bytes())
    assert len(found()) == 4
    assert new() == set()


def test_what_is_written_is_the_newest_stored_form(project):
    write(project, FILES)
    assert run("--write-baseline", "known.json").exit_code == 0
    assert (project / "known.json").read_bytes() == max(STORED.iterdir()).read_bytes()
    done = run("--baseline", "known.json")
    assert done.exit_code == 0
    assert "4 in the baseline" in done.stdout and "Portability: no new findings" in done.stdout


def test_it_survives_formatting_renaming_and_a_windows_checkout(project, monkeypatch):
    write(project, FILES)
    run("--write-baseline", "known.json")
    known = project / "known.json"
    known.write_bytes(b"\xef\xbb\xbf" + known.read_bytes().replace(b"\n", b"\r\n"))
    edited = MODEL.replace("'", '"').replace("    ", "\t").replace("place", "put")
    write(project, {"src/modèle.py": edited.replace(" = ", "=").replace("once", "twice")})
    assert new() == set()
    monkeypatch.chdir("src")
    assert found("--baseline", "../known.json") == set()


def test_after_any_moves_exactly_the_new_findings_show(project):
    chance = random.Random(1)
    bodies = ["x.cuda()", "y = x.cuda()", "x.to('cuda')"]
    for _ in range(25):
        old = [f"def old{n}(x):\n    {chance.choice(bodies)}" for n in range(chance.randint(1, 5))]
        write(project, {"a.py": "\n".join(old)})
        run("--write-baseline", "known.json")
        added = [f"def new{n}(x):\n    {chance.choice(bodies)}" for n in range(chance.randrange(3))]
        parts = old + added + ["# a comment", "", "z = 1"]
        chance.shuffle(parts)
        lines = "\n".join(["import os", *parts]).split("\n")
        write(project, {"a.py": "\n".join(lines)})
        assert new() == {("a.py", n + 2) for n, line in enumerate(lines) if "def new" in line}


def test_a_copy_of_a_known_line_is_new(project):
    write(project, {"a.py": "x.cuda()\n"})
    run("--write-baseline", "known.json")
    write(project, {"a.py": "x.cuda()\nx.cuda()\n", "b.py": "x.cuda()\n"})
    assert new() == {("a.py", 2), ("b.py", 1)}


def test_a_partial_run_keeps_the_entries_that_it_did_not_look_for(project):
    write(project, {"a.py": CUDA + NOISE, "b.py": CUDA, "broken.py": CUDA, "gone.py": CUDA})
    run("--write-baseline", "known.json")
    (project / "gone.py").unlink()
    write(project, {"a.py": NOISE, "broken.py": "("})
    done = run("--write-baseline", "known.json", "--select", "portability", "a.py", "broken.py")
    assert done.exit_code == 2
    device = "hardcoded-device"
    assert entries() == [("a.py", "global-torch-rng"), ("b.py", device), ("broken.py", device)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("print('train')\n", "is not a jaxcheck baseline"),
        ('{"lr": 0.1}', "is not a jaxcheck baseline"),
        ('{"version": 2, "items": {}}', "upgrade jaxcheck"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
def test_another_file_is_refused_and_left_alone(project, flag, content, words):
    write(project, {"a.py": "x = 1\n", "known.json": content})
    done = run(flag, "known.json")
    assert done.exit_code == 2
    assert "known.json: " in done.stderr and words in done.stderr
    assert (project / "known.json").read_text() == content


def test_a_missing_baseline_is_an_error_until_it_is_written(project):
    write(project, {"a.py": CUDA, ".jaxcheck.yaml": "baseline: known.json"})
    assert run().exit_code == 2
    assert run("--write-baseline", "known.json").exit_code == run().exit_code == 0


def test_an_entry_at_an_earlier_draw_still_hides_the_unseeded_stream(project):
    source = "import random, time\ntime.sleep(random.random())\nprint(random.random())\n"
    entry = {
        "path": "a.py",
        "rule": "missing-seed",
        "scope": "",
        "code": "time.sleep(random.random())",
    }
    write(project, {"a.py": source, "old.json": json.dumps({"version": 1, "findings": [entry]})})
    assert found("--select", "missing-seed") == {("missing-seed", "a.py", 3)}
    assert found("--select", "missing-seed", "--baseline", "old.json") == set()
