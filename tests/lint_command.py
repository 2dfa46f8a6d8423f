"""Run `jaxcheck lint` in this process, and real pylint in another."""

import json

from click.testing import CliRunner
from support import python

from jaxcheck.cli import main
from jaxcheck_checkers.rules import get_rules

CUDA = "def place(model):\n    return model.cuda()\n"
NOISE = "import torch\n\ndef noise():\n    return torch.randn(3)\n"
TRACED = {
    "train.py": """
        import jax
        from helpers import report

        @jax.jit
        def step(w):
            report(w)
            return w * 0.9
    """,
    "helpers.py": """
        def report(w):
            print(w)
    """,
}


def run(*arguments, **options):
    arguments = ["lint", *map(str, arguments)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def report(*arguments):
    return json.loads(run("--format", "json", *arguments).stdout)


def found(*arguments):
    """Return each finding's rule, path and line, from a run that checked every file."""
    data = report(*arguments)
    assert data["errors"] == []
    return {(entry["rule"], entry["path"], entry["line"]) for entry in data["findings"]}


def errors(*arguments):
    return {entry["path"]: entry["message"] for entry in report(*arguments)["errors"]}


def run_pylint(*arguments, enable="jaxcheck", **options):
    flags = ["--load-plugins=jaxcheck", "--disable=all", f"--enable={enable}", "-f", "json"]
    done = python("-m", "pylint", "--persistent=n", *flags, *arguments, **options)
    return done.returncode, json.loads(done.stdout)


def found_by_pylint(*arguments):
    _, messages = run_pylint(*arguments, enable=",".join(get_rules()))
    return {(entry["symbol"], entry["path"], entry["line"]) for entry in messages}


def notebook(*cells, **metadata):
    """Return a notebook's text. A cell that starts with `md:` is Markdown."""
    stored = [
        {"cell_type": "markdown", "metadata": {}, "source": [cell[3:]]}
        if cell.startswith("md:")
        else {"cell_type": "code", "metadata": {}, "outputs": [], "source": cell.splitlines(True)}
        for cell in cells
    ]
    return json.dumps({"cells": stored, "metadata": metadata, "nbformat": 4}, indent=1)
