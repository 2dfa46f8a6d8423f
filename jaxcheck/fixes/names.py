"""How a file spells a module at some point in it, and the import to add if it cannot."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from jaxcheck.fixes.source_file import DEFINITIONS, Edit, SourceFile, require

IMPORTS = (ast.Import, ast.ImportFrom)
_SCOPES = (ast.Module, ast.Lambda, *DEFINITIONS)
_USUAL_ALIASES = {"numpy": "np"}


def resolve_module_name(
    source_file: SourceFile, module: str, at: ast.AST
) -> tuple[str, list[Edit]]:
    """Return an expression for `module` that works just before `at`, and the edits it needs."""
    bindings = [
        pair for scope in list_enclosing_scopes(source_file, at) for pair in iter_bindings(scope)
    ]
    for statement in _iter_preceding_imports(source_file, at):
        for name, target in _iter_imported_names(statement):
            is_certain = all(other == target for bound, other in bindings if bound == name)
            if is_certain and f"{module}.".startswith(f"{target}."):
                return name + module.removeprefix(target), []
    top = module.partition(".")[0]
    name = _USUAL_ALIASES.get(top, top)
    outermost = [at, *source_file.ancestors(at)][-2]
    assert isinstance(outermost, ast.stmt)
    later = [
        n
        for s in source_file.tree.body
        if s.lineno >= outermost.lineno
        for n in _iter_imported_names(s)
    ]
    # An import that comes too late may be repeated. One behind a test may be optional.
    require(sum(bound == name for bound, _ in bindings) == later.count((name, top)))
    code = f"import {top}" if name == top else f"import {top} as {name}"
    edit = replace(insert_after_imports(source_file, outermost, code), is_import=True)
    return name + module.removeprefix(top), [edit]


def insert_after_imports(
    source_file: SourceFile, limit: ast.stmt, code: str, gap: bool = False
) -> Edit:
    """Insert a line after the last import above `limit`, a statement of the top level."""
    above = source_file.tree.body[: source_file.tree.body.index(limit)]
    if imports := [statement for statement in above if isinstance(statement, IMPORTS)]:
        edit = source_file.insert_after(imports[-1], code)
        return replace(edit, text=source_file.newline * gap + edit.text)
    return source_file.insert_before(
        source_file.tree.body[ast.get_docstring(source_file.tree) is not None], code
    )


def is_builtin(source_file: SourceFile, name: str, at: ast.AST) -> bool:
    return all(
        bound != name
        for s in list_enclosing_scopes(source_file, at)
        for bound, _ in iter_bindings(s)
    )


def list_enclosing_scopes(source_file: SourceFile, node: ast.AST) -> list[ast.AST]:
    return [outer for outer in source_file.ancestors(node) if isinstance(outer, _SCOPES)]


def iter_bindings(scope: ast.AST) -> Iterator[tuple[str, str | None]]:
    """Yield each name that a scope binds, with what it imports if it is an import."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        match node := pending.pop():
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
                yield name, None
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name, None
        yield from _iter_imported_names(node)
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _iter_imported_names(node: ast.AST) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, f"{'.' * node.level}{node.module}.{alias.name}"


def _iter_preceding_imports(source_file: SourceFile, node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the imports that have certainly run when `node` does."""
    for outer in source_file.ancestors(node):
        for _, block in ast.iter_fields(outer):
            if isinstance(block, list) and node in block and not isinstance(outer, ast.ClassDef):
                yield from (s for s in block[: block.index(node)] if isinstance(s, IMPORTS))
        node = outer
