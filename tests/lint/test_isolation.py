"""A file's findings depend only on the code that can run it."""

import gc
import random
import re
import sys
import tracemalloc

import pytest
from lint_cases import CASES, spots
from lint_command import found
from support import write

from jaxcheck_checkers import project_checker
from jaxcheck_checkers.session import lint

PROJECTS = [
    case for case in CASES if len(case.files) > 1 and all("/" not in name for name in case.files)
]
SCRIPTS = [case.files["experiment.py"] for case in CASES if "experiment.py" in case.files]


def lint_files(directory, files):
    directory.mkdir()
    write(directory, files | {"pyproject.toml": ""})
    return spots(directory, with_lowered=True)


@pytest.mark.parametrize("seed", range(2))
def test_renaming_files_keeps_findings(project, seed):
    rng = random.Random(seed)
    assert len(PROJECTS) > 10
    for case in PROJECTS:
        # A test stays a test.
        names = {
            name[:-3]: f"{'test_' * name.startswith('test_')}m{rng.randrange(10**9)}"
            for name in case.files
        }
        pattern = re.compile(rf"(?m)^(\s*)(from|import) ({'|'.join(names)})\b( as)?")

        def rename(match, names=names):
            alias = f" as {match[3]}" if match[2] == "import" and not match[4] else match[4] or ""
            return f"{match[1]}{match[2]} {names[match[3]]}{alias}"

        renamed = {
            f"{names[name[:-3]]}.py": pattern.sub(rename, source)
            for name, source in case.files.items()
        }
        expected = {
            (rule, f"{names[name[:-3]]}.py", line)
            for rule, name, line in lint_files(project / case.name, case.files)
        }
        assert lint_files(project / f"{case.name}-renamed", renamed) == expected, case.name


@pytest.mark.parametrize("seed", range(2))
def test_unrelated_scripts_keep_their_own_findings(project, seed):
    sources = random.Random(seed).sample(SCRIPTS, 80)
    files = {f"script_{index}.py": source for index, source in enumerate(sources)}
    expected = set().union(
        *(lint_files(project / name, {name: source}) for name, source in files.items())
    )
    assert len(expected) > 40
    assert lint_files(project / "together", files) == expected


@pytest.mark.parametrize("index", [0, 6, 39])
def test_every_caller_gets_exact_arguments(project, index):
    devices = ["cuda" if number == index else "cpu" for number in range(40)]
    calls = "".join(
        f"place(rows, 'part {number}', '{device}')\n" for number, device in enumerate(devices)
    )
    write(
        project, {"main.py": f"def place(rows, name, device):\n    return rows.to(device)\n{calls}"}
    )
    assert spots(project) == {("hardcoded-device", "main.py", index + 3)}


def test_an_edit_reanalyses_only_the_entry_points_that_ran_the_function(project, monkeypatch):
    library = "def first(x):\n    return x\n\n\ndef second(x):\n    return x\n"
    users = {
        f"use_{name}.py": f"from library import {name}\n{name}('cuda')\n"
        for name in ("first", "second")
    }
    write(project, users | {"library.py": library})
    assert found() == set()
    keys, analyze = [], project_checker.analyze_entry_point

    def record(interpreter, key):
        keys.append(key.rpartition("/")[2])
        return analyze(interpreter, key)

    monkeypatch.setattr(project_checker, "analyze_entry_point", record)
    write(project, {"library.py": library.replace("return x\n\n", "y = 1\n    return y.to(x)\n\n")})
    assert found() == {("hardcoded-device", "use_first.py", 2)}
    assert sorted(keys) == ["library", "use_first"]


def test_repeated_lints_hold_no_memory(project):
    write(project, {f"script_{index}.py": source for index, source in enumerate(SCRIPTS[::40])})
    sizes = []
    tracemalloc.start()
    for _ in range(6):
        lint([project], use_cache=False)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 20_000


def count_calls(project, depth):
    draw = " " * (depth + 1) + "jax.random.normal(key)"
    loops = "".join(f"{' ' * (level + 1)}for step{level} in range(3):\n" for level in range(depth))
    write(
        project,
        {"main.py": f"import jax\ndef draw(key):\n{loops}{draw}\n"},
    )
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        assert spots(project) == {("key-reuse", "main.py", depth + 3)}
    finally:
        sys.setprofile(None)
    return len(events)


def test_nested_loops_do_not_take_exponential_work(project):
    assert count_calls(project, 18) < 5 * count_calls(project, 9)


def test_implementing_an_abstract_method_refreshes_its_callers(project):
    base = "class Base:\n    def place(self, device):\n        raise NotImplementedError\n"
    write(project, {"base.py": base, "main.py": "from base import Base\nBase().place('cuda')\n"})
    assert found() == set()
    write(project, {"base.py": base.replace("raise NotImplementedError", "self.rows.to(device)")})
    assert found() == {("hardcoded-device", "main.py", 2)}
