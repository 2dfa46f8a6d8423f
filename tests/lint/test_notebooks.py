import json

import pytest
from lint_command import TRACED, errors, found, notebook, report, run, run_pylint
from support import write


def places(*arguments):
    data = report(*arguments)
    assert data["errors"] == []
    return [(f["rule"], f["cell"], f["line"], f["column"]) for f in data["findings"]]


def test_cells_are_one_program(project):
    cells = [
        "md:# Keys",
        "import jax\nkey = jax.random.key(0)\n",
        "",
        "\na = jax.random.normal(key)",
        "é = jax.random.normal(key)",
    ]
    write(project, {"a.ipynb": notebook(*cells)})
    [finding] = report()["findings"]
    assert (finding["rule"], finding["cell"], finding["line"]) == ("key-reuse", 5, 1)
    assert "already used on line 2 of cell 4" in finding["message"]
    assert [(r["cell"], r["line"]) for r in finding["related"]] == [(4, 2)]
    assert run().stdout.startswith("a.ipynb:cell 5:1:5: key-reuse: ")
    assert "  1 | é = jax.random.normal(key)\n" in run().stdout


@pytest.mark.parametrize(
    "before",
    [
        "%matplotlib inline\n%load_ext autoreload",
        "!pip install -q \\\n   jax \\\n   flax",
        '!echo don\'t (\n!echo """',
        "if True:\n    !ls\n    %cd ..",
        "files = !ls\nbest = %timeit -o f()\nhome = %env HOME",
        "torch.load?\n??torch.load\nnp.*load*?",
        "pip install torch\ncd data/raw",
        "x = (5\n  % 2\n  != 1)\n!ls",
        'text = """\n!important\n%d\n"""\n%pwd',
        "await fetch()",
        "%%time\nimport os",
        "#@title Set-up\n%%capture\n!pip install jax",
        "%time !ls",
        "# coding: latin-1\nπ = 3",
    ],
)
def test_magics_are_tolerated(project, before):
    write(project, {"a.ipynb": notebook(f"{before}\nmodel.cuda()")})
    assert places() == [("hardcoded-device", 1, before.count("\n") + 2, 1)]


def test_timed_code_is_checked_and_other_languages_are_not(project):
    cells = ["%time a.cuda()", "y = %timeit -n 3 b.cuda()", "%%bash\nc.cuda() $(", "  d.cuda()"]
    write(project, {"a.ipynb": notebook(*cells, "%%writefile x.py\ne.cuda()")})
    write(project, {"r.ipynb": notebook("x <- f.cuda() %>% 1", kernelspec={"language": "R"})})
    assert [place[1:] for place in places()] == [(1, 1, 7), (2, 1, 18), (4, 1, 1)]


def test_a_cells_last_value_is_shown_and_not_dropped(project):
    start = "import jax.numpy as jnp\nx = jnp.ones(3)"
    write(project, {"a.ipynb": notebook(start, "x.at[0].set(1)\nx.at[\n0].set(2)  # look\n")})
    assert places() == [("jax-inplace-update", 2, 1, 1)]


def test_as_colab_and_vs_code_save_them(project):
    cells = [
        {"cell_type": "code", "source": "SELECT *", "metadata": {"vscode": {"languageId": "sql"}}},
        {"cell_type": "raw", "source": ["a.cuda()"]},
        {"cell_type": "code", "source": "n = 1 #@param\r\nb.cuda()", "outputs": [float("nan")]},
    ]
    text = json.dumps({"cells": cells, "metadata": {"colab": {}, "kernelspec": {"name": "py"}}})
    (project / "My copy (1).IPYNB").write_text(text, "utf-8-sig")
    write(project, {"new.ipynb": "", ".ipynb_checkpoints/a.ipynb": notebook("c.cuda()")})
    assert places() == [("hardcoded-device", 3, 2, 1)]


def test_a_notebook_gives_context_to_the_modules_that_it_imports(project):
    cell = "import jax\nfrom helpers import report\nstep = jax.jit(report)"
    write(project, {"helpers.py": TRACED["helpers.py"], "helpers.ipynb": notebook("md:", cell)})
    assert found() == found("helpers.py") == {("jit-side-effect", "helpers.py", 2)}
    assert "  helpers.ipynb:cell 2:3:8: " in run().stdout


def test_comments_hide_findings_in_any_cell(project):
    cells = ["a.cuda()", "!ls\nb.cuda()  # jaxcheck: ignore[hardcoded-device]\nc.cuda()"]
    write(project, {"a.ipynb": notebook(*cells)})
    assert [place[1:3] for place in places()] == [(1, 1), (2, 3)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (notebook("x = 1")[:-20], "its JSON is broken"),
        ("<<<<<<< HEAD\n" + notebook(), "its JSON is broken"),
        ('{"worksheets": [], "nbformat": 3}', "not a notebook of format 4"),
        (notebook("md:", "x = 1", "!ls\nprint(x)s"), "on line 2 of cell 3"),
    ],
)
def test_a_broken_notebook_is_named(project, text, words):
    write(project, {"a.ipynb": text})
    assert words in errors()["a.ipynb"]


def test_pylint_leaves_a_lone_cell_alone(project):
    write(project, {"a.ipynb": notebook("x = 1")})
    assert run_pylint("--from-stdin", "a.ipynb", input="x = 1\n") == (0, [])


def test_a_cell_that_does_not_parse_hides_no_other(project):
    write(project, {"tour.ipynb": notebook("x = 1", "text = '''open(", "model.cuda()")})
    data = report()
    assert [(finding["cell"], finding["line"]) for finding in data["findings"]] == [(3, 1)]
    assert "line 1 of cell 2" in data["errors"][0]["message"]
