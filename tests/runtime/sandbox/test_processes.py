"""Nothing outlives a check, every process is probed, and every run gets the same input."""

import os
import resource
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from runtime.sandboxing import COMMAND, run_check, write_script
from support import write


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("isolation", "signal_number"),
    [
        ("best", signal.SIGINT),
        ("best", signal.SIGKILL),
        ("view", signal.SIGTERM),
        ("view", signal.SIGKILL),
    ],
    indirect=["isolation"],
)
def test_interrupted_check_leaves_no_file_and_no_process(
    isolation, project, scratch, signal_number
):
    shared_memory_name = f"jaxcheck-test-{os.getpid()}"
    source = f"""
        import _posixshmem, os, subprocess, tempfile, time
        open("log", "w").write("changed")
        directory = tempfile.TemporaryDirectory()
        _posixshmem.shm_open("/{shared_memory_name}", os.O_CREAT | os.O_RDWR)
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        open("out/pids.part", "w").write(f"{{os.getpid()}} {{daemon.pid}}")
        os.rename("out/pids.part", "out/pids")
        time.sleep(600)
    """
    write(project, {"train.py": source, "log": "start", "out/.keep": ""})
    command = [*COMMAND, "--writable", "out", "train.py"]
    with subprocess.Popen(command, start_new_session=True) as check:
        try:
            wait_until(Path("out/pids").exists)
        finally:
            os.killpg(check.pid, signal_number)
    assert check.returncode == (-signal_number if signal_number == signal.SIGKILL else 2)
    wait_until(lambda: not list(scratch.iterdir()))
    assert not any(Path("/proc", pid).exists() for pid in Path("out/pids").read_text().split())
    assert not Path("/dev/shm", shared_memory_name).exists()
    assert Path("log").read_text() == "start"


@pytest.mark.parametrize("isolation", ["view"], indirect=True)
@pytest.mark.parametrize(
    "statement",
    [
        "subprocess.run(command, env={'PYTHONPATH': '.'})",
        "os.environ['PYTHONPATH'] = '.'; os.system(shlex.join(command))",
        "os.execve(command[0], command, {'PYTHONPATH': '.'})",
    ],
)
def test_child_with_its_own_pythonpath_is_probed(isolation, project, statement):
    write_script(project, "import sys, os\nassert os.getcwd() in sys.path[1:]\nstate = 0")
    header = "import os, shlex, subprocess, sys\ncommand = [sys.executable, 'train.py']\n"
    write(project, {"launch.py": header + statement})
    report = run_check(isolation, "launch.py")
    assert (report["verdict"], report["steps"]) == ("identical", 1), report


@pytest.mark.parametrize("isolation", ["overlay", "user-namespace"], indirect=True)
def test_shell_script_that_replaces_pythonpath_is_probed(isolation, project):
    write_script(project, "state = 0")
    report = run_check(isolation, "--", "sh", "-c", f"PYTHONPATH=. {sys.executable} train.py")
    assert (report["verdict"], report["steps"]) == ("identical", 1), report


def test_unprobed_process_that_loads_a_framework_is_inconclusive(project):
    code = f"import sys, time; sys.path += {sys.path!r}; import jaxlib._jax; time.sleep(0.5)"
    command = [sys.executable, "-S", "-c", code]
    write_script(project, f"import subprocess\nstate = subprocess.run({command!r}).returncode")
    report = run_check([], "train.py")
    assert report["verdict"] == "inconclusive"
    assert "without the probe" in report["reason"]


@pytest.mark.parametrize("redirection", ["cat data | {}", "{} < data", "yes 1 | {}"])
def test_each_run_reads_the_same_standard_input(project, redirection):
    Path("data").write_text("1\n" * 100_000)
    source = "import sys\nstate = sum(int(sys.stdin.readline()) for _ in range(100_000))"
    write_script(project, source)
    report = run_check(["sh", "-c", redirection.format('"$@"'), "sh"], "train.py")
    assert report["verdict"] == "identical", report


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_unread_input_is_neither_awaited_nor_consumed(project, kind):
    write_script(project, "state = 0")
    reader, writer = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    with os.fdopen(reader, "rb", 0) as stdin, os.fdopen(writer, "wb", 0) as pipe:
        assert run_check([], "train.py", stdin=stdin)["verdict"] == "identical"
        pipe.write(b"next line")
        assert run_check([], "train.py", stdin=stdin)["verdict"] == "identical"
        pipe.close()
        assert stdin.read() == b"next line"


@pytest.mark.parametrize("isolation", ["best", "view"], indirect=True)
def test_full_temporary_directory_exits_2_and_names_the_cause(isolation, project, scratch):
    source = """
        import contextlib, os
        with contextlib.suppress(OSError), open("checkpoint", "wb") as file:
            file.write(bytes(8 << 20))
        state = os.path.getsize("checkpoint")
    """
    write_script(project, source)
    script = f"mount -t tmpfs -o size=4m tmpfs {scratch} && {shlex.join(COMMAND)} train.py"
    result = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{scratch}: No space left on device" in result.stderr


def test_failed_event_log_write_exits_2_and_names_the_cause(project):
    write(project, {"train.py": "import jaxcheck\nwhile True: jaxcheck.mark(step=True, x=1)"})
    result = subprocess.run(
        [*COMMAND, "train.py"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)),
    )
    assert (result.returncode, "File too large" in result.stderr) == (2, True)
