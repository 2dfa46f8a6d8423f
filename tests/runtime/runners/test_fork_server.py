"""Experiments fork from a process that has imported the libraries, and behave as fresh ones."""

from contextlib import closing
from dataclasses import replace

import pytest
from runtime.sandboxing import take_snapshot, write_script
from support import write

from jaxcheck_runtime.introspection.tensor_summary import from_numpy
from jaxcheck_runtime.protocol.overrides import Override, Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.runners.interpreter import get_own_interpreter
from jaxcheck_runtime.runners.launcher import Launcher
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget

FRESH = RunConfig(1, hide_accelerator=True)
EXPERIMENT = replace(FRESH, overrides=(Override(Source.CLOCK),))
LIBRARY = """
import os
from time import time
IMPORTER_PID, SETTING = os.getpid(), os.environ["SETTING"]
os.makedirs("cache", exist_ok=True)
open("cache/imports", "a").write("x")
"""
HEADER = """
import os, sys
os.environ["SETTING"] = "set by the script"
sys.path.append(os.path.abspath("site-packages"))
import library
"""


@pytest.fixture(params=["best", "view"])
def runner(request, project, monkeypatch):
    monkeypatch.setenv("JAXCHECK_ISOLATION", request.param)
    with closing(Launcher()) as launcher:
        yield SubprocessRunner(RunTarget.from_script("train.py", "a b"), launcher)


def read_digest(trace):
    assert not (trace.failure or trace.probe_error), trace
    return trace.ranks[0].steps[0][0].digest


def is_forked(trace):
    """For a script that sets `state` to whether another process imported its library."""
    return read_digest(trace) == from_numpy(True).digest


def test_fork_sees_what_a_fresh_process_sees(runner, project):
    source = """
        import zlib
        open("log", "a").write("x")
        facts = [library.SETTING, open("log").read(), open("cache/imports").read(), sys.argv]
        facts += [__name__, os.path.basename(__file__), sorted(globals()), len(sys.path)]
        import time
        assert library.time is time.time
        state = zlib.crc32(repr(facts).encode())
    """
    write(project, {"site-packages/library.py": LIBRARY})
    write_script(project, HEADER.replace("\n", "\n        ") + source)
    snapshot = take_snapshot(project)
    traces = [runner.run("", run_config) for run_config in (FRESH, EXPERIMENT, EXPERIMENT)]
    assert len(set(map(read_digest, traces))) == 1
    assert take_snapshot(project) == snapshot


def test_library_import_in_the_server_changes_no_file(runner, project):
    library = f"""
        import contextlib, os
        for function, argument in ((os.chmod, 0o600), (os.utime, None), (os.truncate, 0)):
            with contextlib.suppress(PermissionError):
                function({str(project / "data")!r}, argument)
    """
    write(project, {"site-packages/library.py": library, "data": "content"})
    write_script(project, HEADER + "state = 0")
    snapshot = take_snapshot(project)
    assert read_digest(runner.run("", FRESH)) == read_digest(runner.run("", EXPERIMENT))
    assert take_snapshot(project) == snapshot


def test_experiments_are_forked_and_verdict_runs_are_not(runner, project):
    write(project, {"site-packages/library.py": LIBRARY})
    write_script(project, HEADER + "state = library.IMPORTER_PID != os.getpid()")
    traces = [runner.run("", run_config) for run_config in (FRESH, EXPERIMENT, FRESH)]
    assert list(map(is_forked, traces)) == [False, True, False]


def test_library_that_registers_a_module_proxy_is_forked(project):
    proxy = """
import sys
class Proxy:
    __slots__ = ()
    __class__ = type(sys)
sys.modules["library.proxy"] = Proxy()
"""
    write(project, {"site-packages/library.py": LIBRARY + proxy})
    write_script(project, HEADER + "state = library.IMPORTER_PID != os.getpid()")
    runner = SubprocessRunner(RunTarget.from_script("train.py"))
    assert [is_forked(runner.run("", config)) for config in (FRESH, EXPERIMENT)] == [False, True]


def test_module_is_forked_with_its_arguments(project):
    source = "assert sys.argv[1:] == ['a'] and __spec__.name == 'train'"
    write(project, {"site-packages/library.py": LIBRARY})
    write_script(project, f"{HEADER}{source}\nstate = library.IMPORTER_PID != os.getpid()")
    runner = SubprocessRunner(RunTarget.from_module("train", "a", python=get_own_interpreter()))
    assert [is_forked(runner.run("", config)) for config in (FRESH, EXPERIMENT)] == [False, True]


def test_each_fork_has_fresh_entropy(project):
    write_script(project, "import numpy.random\nstate = numpy.random.rand()")
    runner = SubprocessRunner(RunTarget.from_script("train.py"))
    traces = [runner.run("", run_config) for run_config in (FRESH, EXPERIMENT, EXPERIMENT)]
    assert len(set(map(read_digest, traces))) == 3


@pytest.mark.parametrize(
    ("library_code", "script_code"),
    [
        ("import threading; threading.Timer(600, print).start()", ""),
        ("import random; random.seed(0)", ""),
        ("import sys; sys.path.insert(0, '.'); import user_module", ""),
        ("", "assert library.IMPORTER_PID == os.getpid()"),
    ],
)
def test_experiment_falls_back_to_a_fresh_process(project, library_code, script_code):
    write(project, {"site-packages/library.py": LIBRARY + library_code, "user_module.py": ""})
    write_script(project, f"{HEADER}{script_code}\nstate = library.IMPORTER_PID != os.getpid()")
    runner = SubprocessRunner(RunTarget.from_script("train.py"))
    assert not any(is_forked(runner.run("", run_config)) for run_config in (FRESH, EXPERIMENT))
