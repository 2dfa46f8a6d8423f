"""Fixes for seeds and keys."""

import ast

from jaxcheck.fixes.names import (
    IMPORTS,
    insert_after_imports,
    iter_bindings,
    list_enclosing_scopes,
    resolve_module_name,
)
from jaxcheck.fixes.source_file import DEFINITIONS, Edit, NoFix, SourceFile, require
from jaxcheck_checkers.finding import Finding
from jaxcheck_checkers.name_heuristics import is_seed_name

_SEEDERS = {
    "torch": ("torch", "manual_seed"),
    "numpy": ("numpy.random", "seed"),
    "random": ("random", "seed"),
}
# Where a line above the statement would not run once for each evaluation.
_REPEATING = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def add_seed(source_file: SourceFile, finding: Finding) -> list[Edit]:
    if finding.details["cause"] == "skipped":
        return _test_for_none(source_file, finding)
    require(finding.details["cause"] == "absent")  # workers need seeds of their own, by rank
    require(finding.details["stream"] in _SEEDERS)
    module, function = _SEEDERS[finding.details["stream"]]
    start = _find_first_drawing_statement(source_file, finding.location.line)
    if isinstance(start, ast.If) and ast.unparse(start.test) == "__name__ == '__main__'":
        # Here it does not reseed a program that imports this one.
        opening = start.body[0]
        if not (isinstance(opening, IMPORTS) and opening.lineno == finding.location.line):
            opening = next((s for s in start.body if not isinstance(s, IMPORTS)), opening)
        name, imports = resolve_module_name(source_file, module, opening)
        return [*imports, source_file.insert_before(opening, f"{name}.{function}(0)")]
    name, imports = resolve_module_name(source_file, module, start)
    return [*imports, insert_after_imports(source_file, start, f"{name}.{function}(0)", gap=True)]


def _find_first_drawing_statement(source_file: SourceFile, line: int) -> ast.stmt:
    """Return the first statement of the top level that can lead to `line`."""
    defined = {s.name for s in source_file.tree.body if isinstance(s, DEFINITIONS)}
    for statement in source_file.tree.body:
        if statement.lineno <= line <= (statement.end_lineno or 0):
            if not isinstance(statement, DEFINITIONS) or _runs_on_definition(statement, line):
                return statement
        elif not isinstance(statement, DEFINITIONS) and any(
            isinstance(node, ast.Name) and node.id in defined for node in ast.walk(statement)
        ):
            return statement
    return next(s for s in source_file.tree.body if (s.end_lineno or 0) >= line)


def _runs_on_definition(definition: ast.stmt, line: int) -> bool:
    """Whether a line is a default or a class attribute, and not in a function's body."""
    return not any(
        node.body[0].lineno <= line <= (node.end_lineno or 0)
        for node in ast.walk(definition)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )


def _test_for_none(source_file: SourceFile, finding: Finding) -> list[Edit]:
    seeding = finding.related[-1].location
    require(seeding.path == finding.location.path)
    for call in source_file.at(seeding, ast.Call)[:1]:
        for outer in source_file.ancestors(call):
            match outer:
                case ast.If(
                    ast.Name(name)
                    | ast.Attribute(attr=name)
                    | ast.Call(ast.Attribute(attr="get"), [ast.Constant(str(name))])
                ) if is_seed_name(name):
                    return source_file.wrap(outer.test, "", " is not None")
    raise NoFix


def split_key(source_file: SourceFile, finding: Finding) -> list[Edit]:
    """Give the first use, or the use in a loop, a key that is split off just above it."""
    key, cause = finding.details["key"], finding.details.get("cause")
    require(cause)
    site = finding.location if cause == "loop" else finding.related[0].location
    require(site.path == finding.location.path)
    uses = [
        argument
        for call in source_file.at(site, ast.Call)
        for argument in (*call.args, *(keyword.value for keyword in call.keywords))
        if isinstance(argument, ast.Name) and argument.id == key
    ]
    require(len(uses) == 1)
    # Flax's `rngs` is a dictionary of keys, which cannot be split.
    holder = source_file.parents[uses[0]]
    require(not (isinstance(holder, ast.keyword) and holder.arg == "rngs"))
    require(not _is_assigned_dictionary(source_file, key))
    use, statement = uses[0], source_file.get_statement(uses[0])
    require(not any(isinstance(outer, _REPEATING) for outer in source_file.ancestors(use)))
    require(not isinstance(statement, (ast.While, *DEFINITIONS)))
    # Assigning to an outer scope's key would hide it.
    require(key in dict(iter_bindings(list_enclosing_scopes(source_file, use)[0])))
    random, imports = resolve_module_name(source_file, "jax.random", statement)
    subkey = source_file.create_name("subkey")
    split = source_file.insert_before(statement, f"{key}, {subkey} = {random}.split({key})")
    return [*imports, split, source_file.replace(use, subkey)]


def _is_assigned_dictionary(source_file: SourceFile, name: str) -> bool:
    """`rngs`, as in `model.init(rngs, x)`, is a dictionary wherever it comes from."""
    for node in source_file.parents:
        match node:
            case ast.Assign(
                [ast.Name(target)], ast.Dict() | ast.DictComp() | ast.Call(ast.Name("dict"))
            ) if target == name:
                return True
    return name.endswith("rngs")
