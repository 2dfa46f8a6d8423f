"""What a report lists, merges and counts."""

import json
import subprocess
import sys

from lint_command import CUDA, NOISE, found, report, run, run_pylint
from support import write

DRAWS = "import random\ndef pick(rows):\n    random.shuffle(rows)\n    return random.choice(rows)\n"
REUSE = "import jax\ndef init(key):\n    return jax.random.normal(key), jax.random.uniform(key)\n"


def test_one_cause_is_one_finding_and_a_baseline_holds_each_location(project):
    write(project, {"a.py": DRAWS})
    [finding] = report()["findings"]
    assert (finding["line"], [related["line"] for related in finding["related"]]) == (3, [4])
    run("--write-baseline", "baseline.json")
    assert len(json.loads((project / "baseline.json").read_text())["findings"]) == 2
    assert found("--baseline", "baseline.json") == set()


def test_global_rng_is_a_note_where_a_script_seeds_the_stream(project):
    write(project, {"a.py": DRAWS, "main.py": "import random, a\nrandom.seed(0)\na.pick([])\n"})
    assert {finding["severity"] for finding in report()["findings"]} == {"note"}


def test_notes_are_counted_and_listed_on_request(project):
    write(project, {"a.py": NOISE, "tests/test_a.py": CUDA})
    assert "2 notes" in run().stdout and "a.py" not in run().stdout and run().exit_code == 0
    assert "test_a.py" in run("--show-notes").stdout
    assert "a.py" in run("--select", "global-torch-rng").stdout
    assert "a.py" in run("--fail-on", "note").stdout


def test_pylint_passes_a_finding_that_was_lowered(project):
    write(project, {"tests/test_a.py": REUSE})
    assert run_pylint("tests/test_a.py", enable="key-reuse") == (0, [])


def test_a_long_report_starts_with_errors_and_ends_with_counts(project):
    write(project, {f"a{number}.py": CUDA for number in range(11)} | {"z.py": REUSE})
    output = run().stdout
    assert output.startswith("z.py")
    assert "1  error    key-reuse\n    11  warning  hardcoded-device\n" in output
    assert "Start with: jaxcheck lint --select key-reuse" in output


def test_sarif_paths_start_at_the_repository(project, monkeypatch):
    write(project, {"app/a.py": CUDA})
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project))
    monkeypatch.chdir(project / "app")
    [result] = json.loads(run("--format", "sarif").stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "app/a.py"


def test_concurrent_baseline_writers_keep_each_others_entries(project):
    names = [f"a{number}.py" for number in range(4)]
    write(project, dict.fromkeys(names, CUDA * 200))
    command = [sys.executable, "-m", "jaxcheck", "lint", "--write-baseline", "baseline.json"]
    writers = [subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in names]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert found("--baseline", "baseline.json") == set()


def test_a_float64_tensor_points_at_where_it_was_created(project):
    weights = (
        "import numpy, torch\ndef get_weights():\n    return torch.from_numpy(numpy.ones(4))\n"
    )
    train = (
        "import torch, weights\n"
        "device = 'mps' if torch.backends.mps.is_available() else 'cpu'\n"
        "weights.get_weights().to(device)\n"
    )
    write(project, {"weights.py": weights, "train.py": train})
    [finding] = report()["findings"]
    assert finding["rule"] == "unportable-dtype"
    assert [(each["path"], each["line"]) for each in finding["related"]] == [("weights.py", 3)]
