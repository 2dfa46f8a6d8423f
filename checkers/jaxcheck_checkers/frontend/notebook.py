"""Read a Jupyter notebook as one program: its code cells, from top to bottom."""

import json
import re
import textwrap
from typing import Any

import msgspec

from jaxcheck_checkers.frontend.document import (
    Document,
    UnreadableFileError,
    parse_any_version,
)

# The cell magics and line magics whose argument is Python that runs in the notebook's scope.
_RUNS_ITS_CELL = frozenset({"time", "timeit", "capture", "prun", "debug", "memit"})
_RUNS_ITS_LINE = re.compile(
    r"(?P<before>\s*(?:[\w., ]+=\s*)?)%(?:time|timeit|prun|memit)\s+(?:-[nrp]\s*\d+\s+|-[oqc]\s+)*"
)
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(\w+|!)")
_WITHOUT_PERCENT = "pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|run|load_ext|autoreload|matplotlib"
# What IPython might take for its own. Only the parser can tell: `% 2` also continues a sum.
_ESCAPE = re.compile(
    rf"""(?P<indent>\s*)(?:
        (?P<target>[\w.,()\[\]'" ]+=\s*)[%!]
      | [%!?]
      | [\w.*]+\?\??\s*(?:\#.*)?$
      | (?:{_WITHOUT_PERCENT})\s+[^\s=]
    )""",
    re.VERBOSE,
)


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""
    metadata: dict[str, Any] = {}


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: dict[str, Any] = {}


def read_notebook(content: bytes) -> Document:
    if not content.strip():  # as VS Code creates one
        return Document("")
    try:
        notebook = msgspec.convert(json.loads(content), _Notebook)
    except msgspec.ValidationError as error:
        raise UnreadableFileError(f"is not a notebook of format 4: {error}") from None
    except (ValueError, RecursionError) as error:
        raise UnreadableFileError(f"is not a notebook, since its JSON is broken: {error}") from None
    written: list[str] = []
    code: list[str] = []
    cells, first_error = {}, None
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "code" and _is_python(notebook.metadata) and _is_python(cell.metadata):
            text = re.sub(r"\r\n?", "\n", "".join(cell.source))
            lines = (textwrap.dedent(text) if text[:1] in " \t" else text).split("\n")
            cells[number] = len(code)
            written += lines
            masked = _mask_magics(lines)
            if failure := _find_cell_error(masked):  # Jupyter runs the other cells all the same
                failure.lineno = len(code) + min(failure.lineno or 1, len(lines))
                first_error, masked = first_error or failure, [""] * len(lines)
            code += masked
    document = Document("\n".join(code), "\n".join(written), cells)
    document.cell_error = first_error
    return document


def _find_cell_error(lines: list[str]) -> SyntaxError | None:
    try:
        parse_any_version("\n".join(lines))
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        pass  # parsing the whole program will name the cause
    return None


def _is_python(metadata: dict[str, Any]) -> bool:
    match metadata:
        case (
            {"vscode": {"languageId": str(language)}}
            | {"kernelspec": {"language": str(language)}}
            | {"language_info": {"name": str(language)}}
        ):
            return "python" in language.lower() or not language
    return True


def _mask_magics(written: list[str]) -> list[str]:
    """Mask magics and shell lines, and leave all Python at its line and column."""
    lines = list(written)
    if magic := _CELL_MAGIC.match("\n".join(lines)):
        if magic[1] not in _RUNS_ITS_CELL:
            return [""] * len(lines)
        lines[magic[0].count("\n")] = ""
    candidates = {
        index: found for index, line in enumerate(lines) if (found := _ESCAPE.match(line))
    }
    while candidates and (error := _find_cell_error(lines)):
        failed = (error.lineno or 1) - 1
        # A bracket or quote in a shell line makes the parser fail further down.
        index = max((index for index in candidates if index <= failed), default=min(candidates))
        timed = _RUNS_ITS_LINE.match(lines[index])
        if timed:  # it stays a candidate, in case what it times is not Python either
            start = timed["before"] + ("" if timed["before"].strip() else "pass;")
            lines[index] = start.ljust(timed.end()) + lines[index][timed.end() :]
            continue
        escape = candidates.pop(index)
        lines[index] = escape["indent"] + (f"{escape['target']}_" if escape["target"] else "pass")
        while written[index].endswith("\\") and index + 1 < len(lines):
            index += 1
            lines[index] = ""
            candidates.pop(index, None)
    return lines
