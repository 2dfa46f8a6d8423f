"""A check changes no file and leaves none behind, with each backend."""

import os
import random
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from runtime.sandboxing import COMMAND, check_unchanged, run_check, take_snapshot, write_script
from support import git, jaxcheck, python, write

from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.runners.launcher import Launcher
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget
from jaxcheck_runtime.sandbox.landlock import restrict_writes

LARGE_SIZE = 17 << 20  # a symlink tree links to such a file, and does not copy it


def create_large_files(*names):
    for name in names:
        with Path(name).open("wb") as file:
            file.truncate(LARGE_SIZE)


@pytest.fixture
def populated(project):
    write(project, {"log": "start", "old/a": "a", "old/b": "b", "../outside/last.pt": "final"})
    write(project, {f"crowd/inner/{index}": str(index) for index in range(1100)})
    create_large_files("large.bin", "large.pt")
    Path("relative").symlink_to("old")
    Path("absolute").symlink_to(project / "log")
    Path("runs").symlink_to(project.parent / "outside")
    Path("../shortcut").symlink_to(project)
    return project


def test_python_writes_are_visible_to_the_run_only(isolation, populated):
    source = f"""
        import os, shutil, sqlite3, subprocess, tempfile
        from pathlib import Path
        import numpy as np
        real = Path({str(populated)!r})
        for path in ("log", real / "log", "absolute", "../shortcut/log", "../project/log"):
            with open(path, "a") as file:
                file.write("+")
        assert Path("log").read_text() == (real / "log").read_text() == "start+++++"
        with open("large.bin", "r+b") as file:
            file.write(b"x")
        np.memmap("large.pt", mode="r+")[0] = 1
        assert (real / "large.bin").stat().st_size == {LARGE_SIZE}
        assert sum(len(names) for _, _, names in os.walk(real / "crowd")) == 1100
        assert len(list(Path("crowd").rglob("*"))) == 1101
        Path("crowd/inner/7").write_text("seven")
        os.chmod("crowd/inner/8", 0o600)
        sqlite3.connect(real / "crowd/inner/new.db").execute("create table t (x)")
        os.remove("relative/a")
        os.rename("old", "older")
        assert os.listdir(real / "older") == ["b"]
        shutil.rmtree(real / "crowd")
        assert not os.path.exists("crowd")
        subprocess.run(f"echo x > large.pt; echo y > {{real}}/log", shell=True, check=True)
        with tempfile.NamedTemporaryFile(delete=False) as file:
            os.replace(file.name, "moved")
        checkpoint = real.parent / "outside/last.pt"
        assert checkpoint.read_text() == "final"
        Path("runs/last.pt").write_text("advanced")
        assert checkpoint.read_text() == "advanced"
        shutil.move(checkpoint, tempfile.mkdtemp())
        assert not os.listdir("runs")
        os.chdir(real)
        state = len(Path("log").read_text())
    """
    report = check_unchanged(isolation, populated, source)
    assert report["verdict"] == "identical", report
    assert "warnings" not in report


def test_other_programs_write_to_the_sandbox(isolation, populated):
    git("init")
    git("add", "log")
    source = """
        import os, subprocess, sys
        commands = [
            "rm -rf crowd/inner/*",
            "chmod 600 large.bin && touch runs/last.pt && truncate -s 1 large.pt",
            f"cd {sys.argv[1]} && echo overwritten > last.pt && mkdir new",
            "git -c user.name=test -c user.email=test@example.invalid commit -m Test",
            "echo text > /dev/null; echo text > /dev/stderr",
        ]
        for command in commands:
            subprocess.run(command, shell=True, check=True)
        child = [sys.executable, "-I", "-S", "-c", "open('large.bin', 'w')"]
        subprocess.run(child, env={"PYTHONPATH": "."}, check=True)
        assert not os.listdir("crowd/inner") and open("runs/last.pt").read() == "overwritten\\n"
        state = os.path.getsize("large.bin") + os.path.getsize("large.pt")
        assert state == 1
    """
    report = check_unchanged(isolation, populated, source, populated.parent / "outside")
    assert report["verdict"] == "identical", report


@pytest.mark.parametrize("isolation", ["view"], indirect=True)
@pytest.mark.slow
def test_native_writers_are_redirected(isolation, project):
    (project.parent / "out").mkdir()
    create_large_files("a.pt", "b.pt2", "../out/c.parquet", "../out/d.pt", "../out/e.st")
    source = f"""
        import importlib.util, sys, torch, safetensors.torch
        torch.manual_seed(0)
        model, x = torch.nn.Linear(1, 1), torch.ones(1)
        torch.jit.trace(model, x).save("a.pt")
        torch.export.save(torch.export.export(model, (x,)), "b.pt2")
        torch.save(x, "{project.parent}/out/d.pt")
        safetensors.torch.save_file({{"x": x}}, sys.argv[1].removeprefix("--out=") + "/e.st")
        if importlib.util.find_spec("pandas"):
            from pandas import DataFrame
            DataFrame({{"x": [1]}}).to_parquet("{project.parent}/out/c.parquet")
        if importlib.util.find_spec("lmdb"):
            import lmdb
            with lmdb.open("{project.parent}/out").begin(write=True) as transaction:
                transaction.put(b"key", b"value")
        state = torch.load("../out/d.pt") + safetensors.torch.load_file("../out/e.st")["x"]
    """
    report = check_unchanged(isolation, project, source, f"--out={project.parent}/out")
    assert report["verdict"] == "identical", report


@pytest.mark.parametrize("isolation", ["view"], indirect=True)
@pytest.mark.parametrize("call", ["unlink(path)", "chmod(path, 0)", "truncate(path, 0)"])
def test_swallowed_blocked_write_is_inconclusive(isolation, project, call):
    write(project, {"../outside/last.pt": "final"})
    path = project.parent / "outside/last.pt"
    source = f"import ctypes\npath = {bytes(path)!r}\nstate = ctypes.CDLL(None).{call}"
    report = check_unchanged(isolation, project, source)
    assert report["verdict"] == "inconclusive"
    assert f"a write to {path} " in report["reason"]
    assert f"--writable {path.parent}" in report["reason"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("isolation", ["user-namespace"], indirect=True)
def test_directory_of_another_user_is_redirected(isolation, project):
    write(project, {"../team/runs/last.pt": "final"})
    os.chown("../team", 4321, 4321)
    source = "state = open('../team/runs/last.pt', 'a').write('more')"
    report = check_unchanged(isolation, project, source)
    assert report["verdict"] == "identical", report


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_mount_inside_the_project_is_visible_and_protected(isolation, project):
    write(project, {"../volume/last.pt": "final", "da ta/.keep": "", "log": "", "logs/a": ""})
    source = """
        assert open("da ta/last.pt").read() == "final"
        state = sum(open(name, "w").write("x") for name in ("da ta/last.pt", "log"))
        import shutil
        shutil.rmtree("logs")
    """
    mount = ["unshare", "--mount", "sh", "-c", 'mount --bind ../volume "da ta" && exec "$@"', "sh"]
    report = check_unchanged([*mount, *isolation], project, source)
    assert report["verdict"] == "identical", report


@pytest.mark.parametrize("isolation", ["best", "view"], indirect=True)
def test_cache_of_derived_data_cannot_hide_an_unseeded_draw(isolation, project, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(project.parent / "hf"))
    source = """
        import os, pathlib, random
        path = pathlib.Path(os.environ["HF_HOME"], "hub/datasets--a--b/split")
        if not path.exists():
            path.parent.mkdir(parents=True)
            path.write_text(str(random.getrandbits(48)))
        state = int(path.read_text())
    """
    report = check_unchanged(isolation, project, source)
    assert report["verdict"] == "diverged"


def test_script_that_resumes_and_prunes_leaves_its_checkpoints(isolation, project):
    source = """
        import pathlib, sys, time
        directory = pathlib.Path(sys.argv[1])
        state = int((directory / "last").read_text()) + 1
        (directory / "last").write_text(str(state))
        if time.time() - (directory / "best").stat().st_mtime > 20 * 3600:
            (directory / "best").unlink()
    """
    write(project, {"../runs/last": "100", "../runs/best": "50"})
    report = check_unchanged(isolation, project, source, project.parent / "runs")
    assert report["verdict"] == "identical", report


@pytest.mark.parametrize("isolation", ["view"], indirect=True)
@pytest.mark.parametrize("marker", ["setup.py", ".git/HEAD"])
def test_files_above_a_nested_project_are_protected(isolation, project, marker):
    write(project.parent, {marker: "", "checkpoints/last": "final"})
    source = "import os\nstate = os.system('echo advanced > ../checkpoints/last')"
    assert check_unchanged(isolation, project, source)["verdict"] == "identical"


def test_run_needs_none_of_the_linters_dependencies(project):
    write_script(project, "state = 0")
    write(project, {"pyproject.toml": "[tool.jaxcheck]\nwritable = []"})
    source = (
        "import sys; sys.modules.update(dict.fromkeys(['pylint', 'astroid', 'msgspec']))\n"
        "from jaxcheck.cli import main; main(['run', 'train.py'])"
    )
    result = python("-c", source)
    assert result.returncode == 0, result.stderr


def test_launcher_that_would_leave_the_sandbox_is_refused(project):
    write(project, {"srun": "#!/bin/sh"})
    Path("srun").chmod(0o755)
    result = jaxcheck("run", "--", "./srun", "python", "train.py")
    assert (result.returncode, "outside the sandbox" in result.stderr) == (2, True)


def test_writable_directory_is_written_by_one_run_at_a_time(isolation, project):
    source = """
        import time
        with open("../shared/log", "a", buffering=1) as file:
            file.write("begin\\n")
            time.sleep(0.1)
            file.write("end\\n")
        state = open("configured/log", "a").write("x") + open("private", "w").write("x")
    """
    write_script(project, source)
    settings = "[tool.jaxcheck]\nwritable = ['configured']"
    write(project, {"pyproject.toml": settings, "configured/log": "", "../shared/log": ""})
    report = run_check(isolation, "--writable", "../shared", "train.py")
    assert report["outside_writes"] == [f"{project}/configured/log", f"{project.parent}/shared/log"]
    assert Path("../shared/log").read_text().split() == ["begin", "end"] * 2
    assert (Path("configured/log").read_text(), Path("private").exists()) == ("xx", False)


def test_unix_socket_and_shared_memory_work(isolation, project):
    source = """
        import multiprocessing, socket, sys
        socket.socket(socket.AF_UNIX).connect(sys.argv[1])
        with multiprocessing.get_context("fork").Manager() as manager, multiprocessing.Lock():
            state = manager.Value("i", 1).get()
    """
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as directory,
        socket.socket(socket.AF_UNIX) as server,
    ):
        server.bind(f"{directory}/socket")
        server.listen()
        report = check_unchanged(isolation, project, source, f"{directory}/socket")
    assert report["verdict"] == "identical", report


def test_check_is_refused_where_nothing_enforces_the_sandbox(project, scratch):
    def exhaust_landlock():
        for _ in range(16):  # the kernel's limit; a Landlock domain cannot mount either
            restrict_writes(["/"])

    write_script(project, "state = open('output', 'w').write('x')")
    command = [*COMMAND, "train.py"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=exhaust_landlock)
    assert (result.returncode, "--allow-unsandboxed" in result.stderr) == (2, True)
    report = run_check([], "--allow-unsandboxed", "train.py", preexec_fn=exhaust_landlock)
    assert report["verdict"] == "identical"
    assert "no sandbox" in report["warnings"][0]
    assert not Path("output").exists()


@pytest.mark.parametrize("isolation", ["best", "view"], indirect=True)
def test_runs_can_start_from_the_files_of_an_earlier_run(isolation, project):
    source = """
        import os, sys
        if os.path.exists("deleted"):
            os.remove("deleted")
        for path in ("log", "../log"):
            open(path, "a").write("x")
        sys.exit(open("log").read() + open("../log").read() + str(sorted(os.listdir())))
    """
    write(project, {"train.py": source, "deleted": ""})
    snapshot = take_snapshot(project)
    with closing(Launcher()) as launcher:
        runner = SubprocessRunner(RunTarget.from_script("train.py"), launcher)
        first, warm_runner = runner.keep_files(lambda keeper: keeper.run("", RunConfig()))
        traces = [
            first,
            *(origin.run("", RunConfig()) for origin in (warm_runner, warm_runner, runner)),
        ]
    names = "['log', 'pyproject.toml', 'train.py']"
    assert [trace.failure.output for trace in traces] == [
        count * "xx" + names for count in (1, 2, 2, 1)
    ]
    assert take_snapshot(project) == snapshot


@pytest.mark.parametrize("isolation", ["view"], indirect=True)
def test_random_operations_behave_as_under_plain_python(isolation, project, tmp_path_factory):
    generator = random.Random(0)
    write(project.parent, {f"out/{a}/{b}": a + b for a in "ab" for b in "ab"})
    Path("../out/c").symlink_to(project.parent / "out/a")
    Path("link").symlink_to("../out/b")
    bases = [f"{project.parent}/out", "../out", "link", "."]
    templates = [
        "open({!r}, 'a').write('x')",
        "open({!r}).read()",
        "os.mkdir({!r})",
        "os.unlink({!r})",
        "shutil.rmtree({!r})",
        "os.rename({!r}, {!r})",
        "sorted(os.listdir({!r}))",
        "os.path.islink({!r})",
    ]

    def choose_path():
        return "/".join(
            [generator.choice(bases), *generator.choices("abc", k=generator.randint(1, 2))]
        )

    calls = [generator.choice(templates).format(choose_path(), choose_path()) for _ in range(400)]
    source = f"""
        import os, shutil, sys
        def evaluate(call):
            try:
                return eval(call)
            except OSError as error:
                return error.errno
        with open(sys.argv[1], 'w') as file:
            file.writelines(f'{{call}} -> {{evaluate(call)}}\\n' for call in {calls!r})
        state = 0
    """
    write_script(project, source)
    results = tmp_path_factory.mktemp("results")
    snapshot = take_snapshot(project.parent)
    arguments = "record", "-o", results / "trace", "--writable", results, "train.py"
    assert jaxcheck(*arguments, results / "sandboxed").returncode == 0
    assert take_snapshot(project.parent) == snapshot
    python("train.py", results / "plain")
    assert (results / "sandboxed").read_text() == (results / "plain").read_text()
