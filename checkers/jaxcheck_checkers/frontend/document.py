"""A file's text, as the one Python program that it holds."""

import ast
import warnings
from bisect import bisect_left
from functools import cached_property

from msgspec.structs import replace

from jaxcheck_checkers.finding import SourceLocation


class UnreadableFileError(Exception):
    """Says why, in words that can follow the file's name."""


class Document:
    def __init__(
        self, code: str, written: str | None = None, cells: dict[int, int] | None = None
    ) -> None:
        """`written` is a notebook's text before its magics were masked, line for line.

        `cells` maps each code cell's number to the count of lines that come before it.
        """
        self.code = code
        self.cell_error: SyntaxError | None = None  # in the first cell that `code` leaves out
        self.written = code if written is None else written
        self.cells = cells or {}

    @cached_property
    def lines(self) -> list[str]:
        """Split as Python's parser does: a form feed or U+2028 starts no new line."""
        return self.written.split("\n")

    def get_cell_and_line(self, line: int) -> tuple[int, int]:
        """Return where a line of the program stands. Outside a notebook, the cell is 0."""
        if not self.cells:
            return 0, line
        index = max(bisect_left(list(self.cells.values()), line) - 1, 0)
        cell = list(self.cells)[index]
        return cell, line - self.cells[cell]

    def describe_line(self, line: int) -> str:
        cell, line = self.get_cell_and_line(line)
        return f"line {line} of cell {cell}" if cell else f"line {line}"

    def to_display_location(self, site: SourceLocation) -> SourceLocation:
        """Turn the parser's line and byte column into a cell, line and character column."""
        before = self.get_line(site).encode(errors="replace")[: site.column - 1]
        cell, line = self.get_cell_and_line(site.line)
        return replace(site, cell=cell, line=line, column=len(before.decode(errors="ignore")) + 1)

    def get_program_line(self, site: SourceLocation) -> int:
        return self.cells.get(site.cell, 0) + site.line

    def get_line(self, site: SourceLocation) -> str:
        number = self.get_program_line(site)
        return self.lines[number - 1] if number <= len(self.lines) else ""


def parse_python(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # such as "invalid escape sequence"
        return ast.parse(code)


def parse_any_version(code: str) -> ast.Module:
    """Parse code that may be written for a newer Python than the running one."""
    try:
        return parse_python(code)
    except SyntaxError as error:
        from jaxcheck_checkers.frontend.new_syntax import downgrade_syntax  # slow to import

        try:
            return parse_python(downgrade_syntax(code))
        except SyntaxError as remaining:
            raise (remaining if (remaining.lineno or 0) > (error.lineno or 0) else error) from None
