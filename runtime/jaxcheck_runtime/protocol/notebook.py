"""A Jupyter notebook as one program, whose lines are those of its code cells in order."""

import ast
import json
import linecache
import re
import textwrap
import warnings
from bisect import bisect_left
from pathlib import Path
from typing import Any, NamedTuple

NOTEBOOK_SUFFIX = ".ipynb"
# These change only what is shown. IPython would compile their code under another file name.
_DISPLAY_MAGIC = re.compile(
    r"\A(\s*)%%(?:time|capture)(?: +--[\w-]+)* *$|^([ \t]*(?:[\w., ]+= *)?)%time +", re.MULTILINE
)
_AUTOMAGIC = re.compile(
    r"\A\s*(?=(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|run|load_ext|matplotlib) +[^\s=(].*\s*\Z)"
)
_CONTINUED_MAGIC = re.compile(r"^[ \t]*[%!](?:.*\\\n)+.*", re.MULTILINE)


class Cell(NamedTuple):
    number: int  # among all cells, from 1
    line_offset: int  # the lines of the code cells before it
    source: str


def parse_notebook(content: bytes) -> list[Cell]:
    """The code cells. Raises ValueError if `content` is no Python notebook."""
    try:
        notebook: Any = json.loads(content)
        kernel = notebook.get("metadata", {}).get("kernelspec", {})
        language = kernel.get("language") or "python"
        sources = {
            number: re.sub(r"\r\n?", "\n", "".join(cell.get("source", "")))
            for number, cell in enumerate(notebook["cells"], 1)
            if cell["cell_type"] == "code"
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not a notebook of format 4 ({error!r})") from None
    if "python" not in language.lower():
        raise ValueError(f"its language is {language}")
    cells, line_offset = [], 0
    for number, source in sources.items():
        cells.append(Cell(number, line_offset, source))
        line_offset += source.count("\n") + 1
    return cells


def find_cell_and_line(cells: list[Cell], line: int) -> tuple[int, int]:
    cell = cells[max(0, bisect_left([cell.line_offset for cell in cells], line) - 1)]
    return cell.number, line - cell.line_offset


def translate_cell(source: str) -> str:
    """Python code, with each statement on its line. IPython is imported only for a magic."""
    if _is_python(source):
        return source
    source = _DISPLAY_MAGIC.sub(r"\1\2", textwrap.dedent(source))
    if _is_python(source):
        return source
    from IPython.core.inputtransformer2 import TransformerManager

    source = _CONTINUED_MAGIC.sub(
        lambda match: match[0].replace("\\\n", " ") + "\n" * match[0].count("\n"), source
    )
    body = source.lstrip("\n")
    manager = TransformerManager()  # type: ignore[no-untyped-call]
    code: str = manager.transform_cell(_AUTOMAGIC.sub("%", body))
    return "\n" * (len(source) - len(body)) + code


def _is_python(source: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    return True


def load_notebook(path: str) -> list[Cell]:
    """Return the cells as Python code, which `linecache` then also gives for `path`."""
    cells, lines = [], []
    for cell in parse_notebook(Path(path).read_bytes()):
        cells.append(cell._replace(source=translate_cell(cell.source)))
        line_count = cell.source.count("\n") + 1
        lines += (cells[-1].source + "\n" * line_count).split("\n")[:line_count]
    linecache.cache[path] = 0, None, [f"{line}\n" for line in lines], path
    return cells
