import json
from pathlib import Path

import pytest
from runtime.checking import run
from support import jaxcheck


def write_notebook(name, *sources):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    cells.insert(0, {"cell_type": "markdown", "source": "# Title"})
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"cells": cells, "nbformat": 4}))


def test_magics_work_and_a_cause_is_given_by_cell_and_line(project):
    write_notebook(
        "notebooks/train.ipynb",
        "%matplotlib inline\n%env RATE=2\nimport os, random, jaxcheck",
        "%%writefile helper.py\noffset = 1",
        "names = !ls\n!echo one \\\n two\nassert 'train.ipynb' in names",
        "import asyncio\nawait asyncio.sleep(0)",
        "%%time\nfrom helper import offset\n\nstate = random.random() + int(os.environ['RATE'])",
        "jaxcheck.mark(step=True, state=state)",
    )
    content = Path("notebooks/train.ipynb").read_bytes()
    result = jaxcheck("run", "notebooks/train.ipynb")
    assert result.returncode == 1, result.stdout
    assert "at notebooks/train.ipynb:cell 6:4 [python-rng]" in result.stdout
    assert [path.read_bytes() for path in Path("notebooks").iterdir()] == [content]


@pytest.mark.parametrize(("ending", "verdict"), [("", "diverged"), (";", "identical")])
def test_the_value_that_a_cell_shows_is_a_result(project, ending, verdict):
    first = "import jaxcheck, os\njaxcheck.mark(step=True, state=1)"
    write_notebook("train.ipynb", first, f"os.urandom(2)[0] + os.urandom(2)[1] / 256{ending}")
    assert run("train.ipynb", steps=None)[1]["verdict"] == verdict


def test_an_error_is_given_by_cell_and_line(project):
    write_notebook("train.ipynb", "x = 1", "\nx / 0")
    error = run("--html", "report.html", "train.ipynb")[1]["cpu-repeat"]["error"]
    assert "<span>   1  </span>\n<mark>   2  x / 0</mark>" in Path("report.html").read_text()
    assert (error["cell"], error["line"], error["code"]) == (3, 2, "x / 0")
    Path("train.ipynb").write_text("<<<<<<< HEAD")
    result = jaxcheck("run", "train.ipynb")
    assert (result.returncode, "not a notebook" in result.stderr) == (2, True)
