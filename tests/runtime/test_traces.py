import json
from pathlib import Path

import pytest
from runtime.checking import marked, run
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import jaxcheck, python, write

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.protocol import trace_file

STORED = Path(__file__).with_name("stored")


def record(name, source, *options):
    write(Path.cwd(), {"train.py": marked(source)})
    done = jaxcheck("record", "-o", name, *options, "train.py")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_trace_still_matches_its_script(project, version):
    """Digests, samples and sketches must all be computed as they were."""
    stored_path = STORED / f"version_{version}.trace"
    assert jaxcheck("record", "-o", "today", STORED / "script.py").returncode == 0
    old, new = map(trace_file.read_trace_file, (stored_path, Path("today")))
    assert new.ranks[0].steps == old.ranks[0].steps
    assert run(stored_path, "today", command="compare")[0] == 0


def test_compare_judges_rounding_only_between_different_environments(project):
    source = "import numpy as np\nstate = np.linspace(1, 2, 5000, dtype='f4')"
    record("a", source)
    record("b", source + " * np.float32(1.0000002)")
    assert run("a", "b", command="compare")[1]["verdict"] == "diverged"
    other = trace_file.read_trace_file(Path("b"))
    other.environment["processor"] = "another"
    Path("b").write_bytes(trace_file.serialize_trace(other))
    status, report = run("a", "b", command="compare")
    assert (status, report["verdict"]) == (0, "close")
    assert report["compare"]["environment"]["processor"][1] == "another"
    first = report["compare"]["differences"][0]
    assert (first["share"], first["max_ulps"] <= 4, first["relative_error"] < 1e-6) == (
        1,
        True,
        True,
    )
    assert run("--exact", "a", "b", command="compare")[0] == 1


def test_traces_of_different_lengths_are_compared_as_far_as_both_go(project):
    record("a", "state = 1", "--steps", 2)
    record("b", "state = 1", "--steps", 5)
    check = run("a", "b", command="compare")[1]["compare"]
    assert (check["verdict"], check["steps"]) == ("identical", 2)


def test_recording_hides_no_hash_order_and_stores_no_secret(project, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    monkeypatch.setenv("API_TOKEN", "hunter2")
    for name in "ab":
        record(name, "state = hash('seed')")
    assert run("a", "b", command="compare")[0] == 1
    assert b"hunter2" not in Path("a").read_bytes()
    assert bytes(project) not in Path("a").read_bytes()


def test_a_failed_recording_keeps_the_earlier_trace(project):
    write(project, {"train.py": "raise OSError"})
    previous_content = (STORED / "version_1.trace").read_bytes()
    Path("reference").write_bytes(previous_content)
    assert jaxcheck("record", "-o", "reference", "train.py").returncode == 2
    assert Path("reference").read_bytes() == previous_content


def test_the_size_cap_thins_the_samples_and_then_refuses(tmp_path):
    trace, path = trace_file.read_trace_file(STORED / "version_1.trace"), tmp_path / "small"
    cap = (STORED / "version_1.trace").stat().st_size // 2
    path.write_bytes(trace_file.serialize_trace(trace, cap))
    assert path.stat().st_size <= cap
    assert (
        compare_traces("", trace, trace_file.read_trace_file(path), Strictness.ROUNDING).verdict
        == "identical"
    )
    with pytest.raises(trace_file.TraceError, match="record fewer steps"):
        trace_file.serialize_trace(trace, 100)


def test_any_truncation_or_flipped_byte_is_refused(tmp_path):
    whole, path = (STORED / "version_1.trace").read_bytes(), tmp_path / "trace"
    for index in range(0, len(whole), 251):
        flipped = whole[:index] + bytes([whole[index] ^ 1]) + whole[index + 1 :]
        for content in (whole[:index], flipped):
            path.write_bytes(content)
            with pytest.raises(trace_file.TraceError):
                trace_file.read_trace_file(path)


def test_a_newer_version_is_refused_clearly(project):
    with safe_open(STORED / "version_1.trace", "numpy") as file:
        metadata = file.metadata() | {"version": str(trace_file.VERSION + 1)}
    save_file(load_file(STORED / "version_1.trace"), "newer", metadata)
    done = jaxcheck("compare", "newer", STORED / "version_1.trace")
    assert done.returncode == 2
    assert "upgrade jaxcheck" in done.stderr


def test_comparing_needs_no_framework_and_no_linter():
    block = (
        "import sys; sys.modules.update(dict.fromkeys('torch jax pylint astroid msgspec'.split()))"
    )
    command = f"{block}; from jaxcheck.cli import main; main()"
    done = python("-c", command, "compare", "--format=json", *[STORED / "version_1.trace"] * 2)
    assert json.loads(done.stdout)["verdict"] == "identical"
