"""One source file, with what a fix needs to place an edit in it."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate, count
from typing import TypeVar

from msgspec import Struct

from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend.document import parse_python

N = TypeVar("N", bound=ast.expr)

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class NoFix(Exception):
    """The code is not in a form that this fix can be sure of."""


def require(condition: object) -> None:
    if not condition:
        raise NoFix


class Edit(Struct, frozen=True):
    start: int
    end: int
    text: str
    is_import: bool = False  # several fixes may ask for the same one

    def collides(self, other: "Edit") -> bool:
        return self.start < other.end and other.start < self.end


class SourceFile:
    """Edits replace spans of the text as it was saved, so everything else keeps its bytes."""

    def __init__(self, content: bytes) -> None:
        self.encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        self.text = content.decode(self.encoding)
        require(self.text.encode(self.encoding) == content)
        self.lines: list[str] = _LINE.findall(self.text)
        try:
            self.tree = parse_python(self.text)
        except SyntaxError:  # it is written for a newer Python
            raise NoFix from None
        self.parents = {c: node for node in ast.walk(self.tree) for c in ast.iter_child_nodes(node)}
        self.newline = next(iter(re.findall(r"\r\n?|\n", self.text[:10_000])), "\n")
        self._starts = [0, *accumulate(map(len, self.lines))]
        self._words = set(re.findall(r"\w+", self.text))

    def apply_edits(self, edits: list[Edit]) -> bytes:
        """Return the file with `edits` made, which must not collide."""
        parts, index = [], 0
        for edit in sorted(edits, key=lambda entry: (entry.start, entry.end, not entry.is_import)):
            parts += [self.text[index : edit.start], edit.text]
            index = edit.end
        text = "".join([*parts, self.text[index:]])
        try:
            parse_python(text)
            return text.encode(self.encoding)
        except (SyntaxError, UnicodeError):
            raise NoFix from None

    def start(self, node: ast.expr | ast.stmt | ast.keyword) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: ast.expr | ast.stmt | ast.keyword) -> int:
        assert node.end_lineno and node.end_col_offset is not None
        return self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:byte].decode())

    def source(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        return self.text[self.start(node) : self.end(node)]

    def at(self, site: SourceLocation, kind: type[N]) -> list[N]:
        """Return the nodes of a kind that start at a site, innermost first."""
        index = self._starts[site.line - 1] + site.column - 1
        found = [
            node
            for node in self.parents
            if isinstance(node, kind) and node.lineno == site.line and self.start(node) == index
        ]
        # Before Python 3.12, what is inside an f-string has no reliable place.
        return [
            node
            for node in reversed(found)
            if not any(isinstance(outer, ast.JoinedStr) for outer in self.ancestors(node))
        ]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def get_statement(self, node: ast.AST) -> ast.stmt:
        return next(entry for entry in (node, *self.ancestors(node)) if isinstance(entry, ast.stmt))

    def replace(self, node: ast.expr | ast.stmt, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text)

    def wrap(self, node: ast.expr, before: str, after: str) -> list[Edit]:
        return [self.replace(node, f"{before}{self.source(node)}{after}")]

    def get_indent(self, statement: ast.stmt) -> str:
        """Return the indentation of a statement that starts its line."""
        indent = self.text[self._starts[statement.lineno - 1] : self.start(statement)]
        require(not indent.strip() and not self.source(statement).startswith("elif"))
        return indent

    def insert_before(self, statement: ast.stmt, code: str) -> Edit:
        decorators = getattr(statement, "decorator_list", [])
        line = min(node.lineno for node in (statement, *decorators))
        # Comments stay with their statement, but those at the top belong to the file.
        while statement is not self.tree.body[0] and self._is_comment(line - 1):
            line -= 1
        index = self._starts[line - 1]
        return Edit(index, index, f"{self.get_indent(statement)}{code}{self.newline}")

    def _is_comment(self, line: int) -> bool:
        """The last line of a string can start with `#` too."""
        return self.lines[line - 1].lstrip().startswith("#") and not any(
            isinstance(node, ast.expr) and node.end_lineno == line for node in self.parents
        )

    def insert_after(self, statement: ast.stmt, code: str) -> Edit:
        """Add a line below a statement, which must not be the file's last."""
        assert statement.end_lineno
        index = self._starts[statement.end_lineno]
        require(self.text[self.end(statement) : index].lstrip()[:1] in ("", "#"))
        return Edit(index, index, f"{self.get_indent(statement)}{code}{self.newline}")

    def create_name(self, stem: str) -> str:
        names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        name = next(name for name in names if name not in self._words)
        self._words.add(name)
        return name
