"""Files as people save them, files that cannot be checked, and bugs of our own."""

import os
import sys

import pytest
from lint_command import CUDA, TRACED, errors, found, report, run, run_pylint
from support import jaxcheck, write

from jaxcheck_checkers import project_checker
from jaxcheck_checkers.frontend import parse
from jaxcheck_checkers.rules import Rule, get_rules

SOURCE = """\
# A comment.
def place(modèle):
    return "é", modèle.cuda()
def keep(modèle):
    return modèle.cuda()  # jaxcheck: ignore[hardcoded-device]
"""
SAVED = {
    "crlf": SOURCE.replace("\n", "\r\n").encode(),
    "cr": SOURCE.replace("\n", "\r").encode(),
    "bom": SOURCE.encode("utf-8-sig"),
    "coding line": SOURCE.replace("A comment.", "coding: cp1252").encode("cp1252"),
    "no final newline": SOURCE.rstrip().encode(),
    "separators in a comment": SOURCE.replace("A comment", "A\f\u2028\x85comment").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_same_report(project, form):
    path = project / "my modèle (1).py"
    path.write_bytes(SOURCE.encode())
    clean = run().stdout
    assert clean.startswith("my modèle (1).py:3:17: hardcoded-device: `modèle.cuda()`")
    path.write_bytes(SAVED[form])
    assert run().stdout == clean


@pytest.mark.parametrize(
    "code",
    [
        "y = " + " + ".join(f"x[{n}]" for n in range(600)),
        "y = x" + "".join(f" {'+-*'[n % 3]} {n}" for n in range(600)),
        "y = x" + ".step()" * 300,
        "if x == 0:\n\t\ty = 0" + "".join(f"\n\telif x == {n}:\n\t\ty = {n}" for n in range(400)),
    ],
    ids=["sum", "mixed", "chain", "elif"],
)
def test_long_code_with_tabs_is_checked_and_fixed(project, code):
    source = f"import torch\ndef f(x, m):\n\t{code}\n\t# pylint: disable=key-reuse\n\tm.cuda()\n"
    write(project, {"a.py": source})
    assert found() == {("hardcoded-device", "a.py", source.count("\n"))}
    assert found("--fix", "--unsafe-fixes") == set()


def sparse(path):
    with path.open("wb") as file:
        file.truncate(parse.MAX_FILE_BYTES + 1)


BAD = {
    "invalid": (b"x = 1\nimport a?.b\n", "on line 2: invalid syntax"),
    "python 2": (b"x = 1\nprint 'a'\n", "looks like Python 2 on line 2"),
    "binary": (b"\x80\x04\x95\x00\x00", "binary data"),
    "utf-16": ("x = 1".encode("utf-16"), "UTF-16"),
    "latin-1": ("\n\n# café".encode("latin-1"), "save it as UTF-8"),
    "unknown coding": (b"# coding: utf-9\n", "unknown encoding"),
    "link loop": (lambda path: path.symlink_to(path.name), "levels of symbolic links"),
    "dead link": (lambda path: path.symlink_to("absent"), "No such file"),
    "pipe": (os.mkfifo, "not a regular file"),
    "huge": (sparse, "larger than the limit of 20 MB"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_file_is_named_and_hides_nothing(project, kind):
    make, words = BAD[kind]
    write(project, {"good.py": "import bad\n" + CUDA})
    make(project / "bad.py") if callable(make) else (project / "bad.py").write_bytes(make)
    data = report()
    assert [(e["path"], words in e["message"]) for e in data["errors"]] == [("bad.py", True)]
    assert [finding["path"] for finding in data["findings"]] == ["good.py"]
    assert run().exit_code == 2
    assert run("good.py").exit_code == 1


def test_endless_nesting_does_not_crash_the_interpreter(project):
    chains = {"sum.py": "x" + "+x" * 200_000, "calls.py": "x" + ".f()" * 5_000}
    write(project, chains | {"brackets.py": "(" * 5_000, "good.py": CUDA})
    done = jaxcheck("lint")
    assert (done.returncode, done.stderr) == (2, "")
    assert "good.py:2:12" in done.stdout
    assert "sum.py: not checked: is nested too deeply" in done.stdout


def test_linked_folders_are_not_followed(project):
    write(project, {"src/a.py": CUDA})
    (project / "src/up").symlink_to("..")
    (project / "loop").symlink_to("loop")
    assert found() == {("hardcoded-device", "src/a.py", 2)}
    assert "symbolic links" in errors("loop")["loop"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_a_folder_that_cannot_be_listed_is_no_pass(project):
    write(project, {"a.py": "", "private/b.py": CUDA})
    (project / "private").chmod(0)
    assert errors() == {"private": "cannot be listed: Permission denied"}
    (project / "private").chmod(0o700)


def test_files_that_share_a_module_name_are_all_checked(project):
    names = ["train", "train.py", "model.py", "model/__init__.py"]
    write(project, dict.fromkeys(names, CUDA))
    assert found(*names) == {("hardcoded-device", name, 2) for name in names}


def test_a_large_project_is_read_in_parallel_with_the_same_result(project):
    padding = "# " + "x" * 300_000 + "\n"
    write(project, {f"m{n}.py": f"{CUDA}{padding}n = {n}" for n in range(5)} | {"bad.py": "("})
    data = report()
    assert (len(data["findings"]), len(data["errors"])) == (5, 1)


@pytest.mark.parametrize("stage", ["reading", "rule"])
def test_our_bug_in_one_file_is_contained_and_owned(project, monkeypatch, stage):
    write(project, {f"{name}.py": f"{name}.cuda()" for name in "abcde"})
    lower, rule = parse.lower_module, get_rules()["hardcoded-device"]

    def faulty_lower(tree):
        assert tree.body[0].value.func.value.id != "b"
        return lower(tree)

    def faulty_check(analysed):
        for violation in rule.check(analysed):
            assert violation.location.path.name != "b.py"
            yield violation

    if stage == "reading":
        monkeypatch.setattr(parse, "lower_module", faulty_lower)
    else:
        faulty = {rule.name: Rule(rule.id, rule.name, faulty_check)}
        monkeypatch.setattr(project_checker, "get_rules", lambda: get_rules() | faulty)
    monkeypatch.delenv("JAXCHECK_DEBUG", raising=False)
    data = report()
    assert [finding["path"] for finding in data["findings"]] == ["a.py", "c.py", "d.py", "e.py"]
    [error] = data["errors"]
    assert error["path"] == "b.py" and "This is a bug in jaxcheck" in error["message"]


def test_pylint_does_not_pass_a_file_that_we_could_not_check(project):
    (project / "big.py").write_text(f"DATA = '{'a' * parse.MAX_FILE_BYTES}'\n")
    status, [message] = run_pylint("big.py", enable="key-reuse")
    assert status and "larger than the limit" in message["message"]


def test_following_calls_reports_what_a_file_leads_to_and_no_more(project):
    write(project, TRACED | {"helpers.py": "def report(w):\n    print(w)\n" + CUDA})
    assert found("train.py") == set()
    assert found("--follow-calls", "train.py") == {("jit-side-effect", "helpers.py", 2)}
    write(project, {".jaxcheck.yaml": "exclude: [helpers.py]"})
    assert found("--follow-calls", "train.py") == set()


def test_the_host_process_keeps_its_limits(project):
    write(project, {"a.py": CUDA})
    limit = sys.getrecursionlimit()
    assert run("--fix", "--unsafe-fixes").exit_code == 0
    assert sys.getrecursionlimit() == limit


NEWER_SYNTAX = {
    "type parameters": "def place[\n    T: int,\n](model: T):\n    return model.cuda()\n",
    "generic class": "class Box[T]:\n type Item = list[T]\n def place(self, x):\n  x.cuda()\n",
    "nested quotes": 'def place(x):\n print(f"{"a"} {\n x.name}")\n return f"{"b"}{x.cuda()}"\n',
    "template string": 'def place(x):\n print(t"a")\n print(t"{x}")\n return x.cuda()\n',
    "bare exception list": "try:\n    pass\nexcept KeyError, OSError:\n    model.cuda()\n",
}


@pytest.mark.parametrize("source", NEWER_SYNTAX.values(), ids=NEWER_SYNTAX)
def test_syntax_of_a_newer_python_is_checked(project, source):
    write(project, {"new.py": source})
    assert found() == {("hardcoded-device", "new.py", 4)}
