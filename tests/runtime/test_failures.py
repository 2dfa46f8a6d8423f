"""A script that misbehaves ends cleanly, with a verdict that says how."""

import sys

import pytest
from runtime.checking import marked, repeat, run
from support import jaxcheck, write


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("raise ValueError('no such dataset')", "ValueError: no such dataset"),
        ("import ctypes; ctypes.string_at(0)", "killed by SIGSEGV"),
        ("input('go on? ')", "cannot read the terminal"),
        ("open('missing.csv')", "FileNotFoundError"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_crash_shows_its_error_and_line(project, source, reason):
    write(project, {"train.py": f"import sys\n{source}"})
    status, report = run("train.py")
    check = report["cpu-repeat"]
    assert (status, check["verdict"]) == (2, "failed")
    assert reason in check["reason"]
    assert (check["error"]["path"], check["error"]["line"]) == ("train.py", 2)
    assert "jaxcheck_runtime" not in check["error"]["output"]


def test_an_exit_status_keeps_what_the_script_said(project):
    write(project, {"train.py": "raise SystemExit('\\x1b[31mno config\\x1b[0m')"})
    assert repeat("train.py")["error"] == {
        "message": "the script ended with status 1",
        "output": "no config",
    }


def test_a_hang_times_out_at_its_line(project):
    write(project, {"train.py": "import time\ntime.sleep(600)"})
    check = repeat("--timeout", 5, "train.py")
    assert (check["verdict"], check["reason"]) == ("failed", "the script timed out after 5 s")
    assert check["error"]["line"] == 2


def test_a_flood_of_output_is_cut_to_its_end(project):
    flood = "import os\nfor _ in range(200): os.write(1, b'\\xff' * 2**20)\n"
    write(project, {"train.py": flood + "print()\nraise OSError('full')"})
    check = repeat("train.py")
    assert check["reason"] == "OSError: full"
    assert len(check["error"]["output"]) < 5000


def test_the_stop_cannot_be_swallowed_and_runs_no_finally(project):
    source = """
        import jaxcheck
        try:
            while True:
                try:
                    jaxcheck.mark(step=True, state=1)
                except BaseException:
                    pass
        finally:
            open("saved", "w")
    """
    write(project, {"train.py": source})
    assert repeat("--writable", ".", "--steps", 5, "train.py")["steps"] == 5
    assert not (project / "saved").exists()


def test_no_tensor_work_is_inconclusive(project):
    write(project, {"train.py": "print('hello')"})
    status, report = run("train.py")
    assert (status, report["verdict"]) == (2, "inconclusive")
    assert report["accelerator-repeat"]["verdict"] == "skipped"


def test_a_python_without_the_probe_is_no_pass(project):
    write(project, {"train.py": "print('hello')"})
    check = repeat("--", sys.executable, "-S", "train.py")
    assert check["verdict"] == "inconclusive"
    assert "never loaded" in check["reason"]


def test_a_probe_that_cannot_hook_the_framework_refuses(project):
    # What a release that moves JAX's internals looks like from here.
    write(project, {"jax.py": "", "train.py": "try:\n    import jax\nexcept Exception:\n    pass"})
    status, report = run("train.py")
    assert (status, report["verdict"]) == (2, "inconclusive")
    assert "the probe failed" in report["cpu-repeat"]["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "there is no script missing.py"),
        (["--", "no-such-launcher"], "there is no command"),
        (["-m"], "name a script"),
        ([], "name a script"),
        (["--across", "moon", "pyproject.toml"], "'moon' is not one of"),
        (["--html", "nowhere/page.html", "pyproject.toml"], "there is no directory nowhere"),
    ],
)
def test_bad_usage(project, arguments, message):
    done = jaxcheck("run", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_configured_scripts_are_each_checked(project):
    settings = '[tool.jaxcheck]\nscripts = ["good.py", "bad.py --fast"]'
    scripts = {"good.py": marked("state = 1"), "bad.py": marked("import os\nstate = os.getpid()")}
    write(project, {"pyproject.toml": settings, **scripts})
    status, report = run()
    repeats = [check for check in report["checks"] if check["name"] == "cpu-repeat"]
    assert status == 1
    assert [(check["script"], check["verdict"]) for check in repeats] == [
        ("good.py", "identical"),
        ("bad.py --fast", "diverged"),
    ]
