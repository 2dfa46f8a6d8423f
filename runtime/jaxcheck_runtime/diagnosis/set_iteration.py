"""Whether a source file seems to depend on the order of a set, or on a string's hash."""

import ast
import linecache
import re
import warnings

_HINT = re.compile(r"set\(|\bhash\(|\.keys\(\) *[-&|^]|\{[^:{}]+(,| for )[^:{}]+\}")
_CONSUMERS = ("list", "tuple", "enumerate", "zip", "iter", "map", "join", "extend", "pop")


def iterates_over_a_set(path: str) -> bool:
    """A heuristic is enough, since a match only causes a few more runs."""
    source = "".join(linecache.getlines(path))
    if not _HINT.search(source):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    assignments = [node for node in nodes if isinstance(node, ast.Assign)]
    names = {
        _get_name(target)
        for operand in assignments
        if _is_set(operand.value, set())
        for target in operand.targets
    }
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    sorting_calls = [call for call in calls if _get_name(call.func) == "sorted"]
    exempt_nodes = (
        *sorting_calls,
        *(node for node in nodes if getattr(node, "name", "") == "__hash__"),
    )
    exempt_ids = {id(part) for exempt_node in exempt_nodes for part in ast.walk(exempt_node)}
    for node in nodes:
        if id(node) in exempt_ids:
            continue
        if isinstance(node, ast.For | ast.comprehension) and _is_set(node.iter, names):
            return True
        if isinstance(node, ast.Call) and _get_name(node.func) in _CONSUMERS:
            receivers = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            if any(_is_set(operand, names) for operand in (*node.args, *receivers)):
                return True
    return any(
        getattr(call.func, "id", "") == "hash" and id(call) not in exempt_ids for call in calls
    )


def _get_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _is_set(node: ast.expr, names: set[str]) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Call(func=ast.Name(id="set" | "frozenset")):
            return True
        case ast.BinOp(left=left, right=right):
            sides = (left, right)
            is_keys = any(
                isinstance(call, ast.Call) and _get_name(call.func) == "keys" for call in sides
            )
            return is_keys or any(_is_set(side, names) for side in sides)
        case ast.Call(func=ast.Attribute(attr="union" | "difference" | "intersection")):
            return True
    return _get_name(node) in names - {""}
