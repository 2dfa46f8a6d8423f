import random

import pytest
from lint_command import found, found_by_pylint, run, run_pylint
from support import write

# The lines that must still be reported hold `shown`.
SOURCES = {
    "line": "hidden.cuda()  # jaxcheck: ignore[hardcoded-device]\nshown.cuda()",
    "forms": """
        hidden.cuda()  # noqa: E501 # jaxcheck: ignore[keys, portability] the demo needs a GPU
        hidden.cuda()  #jaxcheck:ignore[W7941]
        hidden.cuda()  # jaxcheck: ignore
        hidden.cuda()  # jaxcheck: ignore - for now
        shown.cuda()  # jaxcheck: ignore[key-reuse]
        shown.cuda()  # jaxcheck: ignore[]
        shown.cuda()  # jaxcheck: ignore[key-reuse
        shown.cuda()  # jaxcheck: ignore=key-reuse
    """,
    "in_a_string": "shown.cuda(), '# jaxcheck: ignore', '# pylint: disable=all'",
    "above": """
        def f():
            # jaxcheck: ignore[hardcoded-device]
            # The reason.
            hidden.cuda()
            shown.cuda()
    """,
    "wrapped": """
        x = [
            hidden.cuda(),
        ]  # jaxcheck: ignore[hardcoded-device]
        y = [
            hidden.cuda(),  # jaxcheck: ignore[hardcoded-device]
            shown.cuda(),
            # jaxcheck: ignore[hardcoded-device]
            hidden.cuda(),
            shown.cuda(),
        ]
    """,
    "header": '"""Doc."""\n# jaxcheck: ignore[hardcoded-device]\nimport os\nhidden.cuda()',
    "file": "hidden.cuda()\n# jaxcheck: ignore-file[portability]\nx = 1\nhidden.cuda()",
    "pylint_line": "hidden.cuda()  # pylint: disable=W0611, w7941\nshown.cuda()",
    "pylint_next": "# pylint: disable-next=hardcoded-device\nhidden.cuda()\nshown.cuda()",
    "pylint_other": "shown.cuda()  # pylint: disable=unused-import,key-reuse",
    "pylint_skip": "hidden.cuda()\n# pylint: skip-file",
    "pylint_scopes": """
        def f():  # pylint: disable=hardcoded-device
            hidden.cuda()
        def g():
            shown.cuda()
            # pylint: disable=jaxcheck
            hidden.cuda()
            # pylint: enable=hardcoded-device
            shown.cuda()
        shown.cuda()
    """,
}


def test_both_interfaces_read_both_kinds_of_comment(project):
    files = {f"{name}.py": source for name, source in SOURCES.items()}
    write(project, files)
    expected = {
        ("hardcoded-device", name, number)
        for name in files
        for number, line in enumerate((project / name).read_text().split("\n"), 1)
        if "shown" in line
    }
    assert found() == expected
    assert found_by_pylint(*files) == expected


PROGRAM = """\
a.cuda()
class A:
    def f(self, x):
        x.cuda()
        if x.ready:
            x.cuda()
        else:
            x.cuda()
        y = [
            x.cuda(),
            x.cuda(),
        ]
        for each in x:
            x.cuda()
        x.cuda()
def g(x):
    x.cuda()
b.cuda()"""


def test_pylint_comments_anywhere_mean_the_same_to_the_command(project):
    chance, files = random.Random(0), {}
    for number in range(120):
        lines = PROGRAM.split("\n")
        for index in sorted(chance.sample(range(len(lines)), 2), reverse=True):
            action = chance.choice(["disable", "disable", "disable-next", "enable"])
            comment = f"# pylint: {action}=hardcoded-device"
            if chance.random() < 0.5:
                lines[index] += f"  {comment}"
            else:
                lines.insert(index, " " * lines[index].index(lines[index].strip()) + comment)
        files[f"m{number}.py"] = "\n".join(lines)
    write(project, files)
    by_command = found()
    assert 0 < len(by_command) < len(files) * PROGRAM.count("cuda")
    assert by_command == found_by_pylint(*files)


def test_pylint_does_not_call_a_working_comment_useless(project):
    write(project, {"a.py": SOURCES["pylint_next"].replace("shown.cuda()", "")})
    assert run_pylint("a.py", enable="jaxcheck,useless-suppression") == (0, [])


@pytest.mark.parametrize(
    ("comment", "words"),
    [("ignore[hardcoded_device]", "did you mean 'hardcoded-device'?"), ("disable", "expected `#")],
)
def test_a_mistaken_comment_hides_nothing_and_is_named(project, comment, words):
    write(project, {"a.py": f"x.cuda()  # jaxcheck: {comment}\ny.cuda()  # jaxcheck: ignore\n"})
    done = run()
    assert done.exit_code == 1
    assert done.stderr.startswith("Warning: a.py, line 1: ") and words in done.stderr
    assert "1 warning in 1 file; 1 hidden by comments" in done.stdout


def test_a_runtime_source_is_a_valid_name_and_hides_no_finding(project):
    write(project, {"a.py": "x.cuda()  # jaxcheck: ignore[clock]\n"})
    done = run()
    assert (done.exit_code, done.stderr) == (1, "")
