"""The fix for a directory listing whose order is used."""

import ast

from jaxcheck.fixes.names import is_builtin
from jaxcheck.fixes.source_file import Edit, NoFix, SourceFile, require
from jaxcheck_checkers.finding import Finding

_LISTERS = frozenset({"listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk"})


def sort_listing(source_file: SourceFile, finding: Finding) -> list[Edit]:
    require(finding.details["cause"] in ("listing", "walk"))
    for call in source_file.at(finding.location, ast.Call):
        if (name := ast.unparse(call.func).rpartition(".")[2]) in _LISTERS:
            return (
                _sort_walk(source_file, call) if name == "walk" else _sort(source_file, call, name)
            )
    raise NoFix


def _sort(source_file: SourceFile, call: ast.Call, name: str) -> list[Edit]:
    require(is_builtin(source_file, "sorted", call))
    # A list is no iterator and no context manager.
    match source_file.parents[call]:
        case ast.withitem() | ast.Call(ast.Name("next")):
            raise NoFix
        case ast.Assign([target]):
            require(f"next({ast.unparse(target)}" not in source_file.text)
    key = ", key=lambda entry: entry.name" if name == "scandir" else ""
    return source_file.wrap(call, "sorted(", f"{key})")


def _sort_walk(source_file: SourceFile, call: ast.Call) -> list[Edit]:
    """`sorted(os.walk(...))` would leave each directory's names unsorted."""
    require(len(call.args) < 2 and all(keyword.arg != "topdown" for keyword in call.keywords))
    match source_file.parents[call]:
        case ast.For(ast.Tuple([_, ast.Name(directories), ast.Name(files)]), _, [first, *_]):
            require(directories != files)
            return [
                source_file.insert_before(first, f"{name}.sort()") for name in (directories, files)
            ]
    raise NoFix
