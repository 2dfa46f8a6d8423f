"""Digests of the parts of a file, so that an edit invalidates only the results that read them."""

import ast

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.frontend.tracked_names import find_tracked_names


class Digests(Struct, array_like=True):
    skeleton: int = 0  # of everything but the bodies of functions, whatever its line numbers
    starts: list[int] = []  # the first line of each top-level statement
    statements: list[int] = []  # the digest of each
    tracked_names: list[str] = []  # as `find_tracked_names` returns them


def compute_digests(
    tree: ast.Module, code: str, source: ir.Source, imports: list[ir.Import]
) -> Digests:
    lines = code.split("\n")
    digests, skeleton = Digests(), []
    for statement in tree.body:
        if not _is_inert(statement):
            start = _get_first_line(statement)
            digests.starts.append(start)
            digests.statements.append(_hash_lines(lines[start - 1 : statement.end_lineno]))
            skeleton += _list_skeleton_lines(statement, lines)
    # What function bodies add to the meaning of the top level.
    skeleton += [f"{node.level} {node.module} {node.member} {node.alias}" for node in imports]
    skeleton += [*sorted(source.code.rebound), "", *sorted(source.code.captured)]
    for node in source.code.body:
        if type(node) is ir.ClassDef:
            skeleton += [node.name, *sorted(node.changing)]
    digests.tracked_names = sorted(find_tracked_names(source))
    digests.skeleton = _hash_lines([*skeleton, "", *digests.tracked_names])
    return digests


def _hash_lines(lines: list[str]) -> int:
    return xxh3_64_intdigest("\n".join(lines).encode(errors="surrogatepass"))


def _is_inert(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, ast.Pass)


def _get_first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _list_skeleton_lines(statement: ast.stmt, lines: list[str]) -> list[str]:
    start = _get_first_line(statement) - 1
    if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return lines[start : statement.end_lineno]
    first = statement.body[0]
    header = [*lines[start : first.lineno - 1], lines[first.lineno - 1][: first.col_offset]]
    active = next((member for member in statement.body if not _is_inert(member)), None)
    if active is None or isinstance(active, ast.Raise):  # an abstract method is never entered
        header.append(ast.unparse(active) if active else "...")
    for member in statement.body if isinstance(statement, ast.ClassDef) else ():
        if not _is_inert(member):
            header += _list_skeleton_lines(member, lines)
    return header
