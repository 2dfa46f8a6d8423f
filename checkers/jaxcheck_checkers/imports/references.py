"""Which definitions of a module nothing in the project refers to."""

from bisect import bisect_right

from msgspec import msgpack

from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.imports.module_index import Key, ModuleIndex

# With these, a configuration or an option can select a class that no code names.
_DYNAMIC_LOOKUPS = [
    msgpack.encode(name)
    for name in ("getattr", "globals", "__dict__", "import_module", "__subclasses__", "instantiate")
]
_INERT_DECORATORS = ("no_grad", "inference_mode", "jit", "partial", "dataclass")


class References:
    """A name counts as a reference wherever it occurs in code, also inside a string."""

    def __init__(self, index: ModuleIndex, key: Key, is_loaded_by_name: bool) -> None:
        source = index.parsed_modules[index.paths[key]].unpack()
        statements = sorted(source.code.body + source.main, key=lambda statement: statement.line)
        self._starts = [statement.line for statement in statements]
        self._names = list(map(_get_plain_name, statements))
        packed = list(map(msgpack.encode, statements))
        live_code = [
            index.parsed_modules[index.paths[importer]].packed
            for importer in index.list_transitive_loaders([key]) - {key}
        ]
        has_lookup = is_loaded_by_name or any(
            word in code for code in (*live_code, *packed) for word in _DYNAMIC_LOOKUPS
        )
        self._unreferenced: dict[str, bytes] = {}
        for statement, name, code in zip(statements, self._names, packed, strict=True):
            if name and not (has_lookup and type(statement) is ir.ClassDef):
                self._unreferenced[name] = self._unreferenced.get(name, b"") + code
            else:
                live_code.append(code)
        while live_code:
            text = b"".join(live_code)
            names = [name for name in self._unreferenced if name.encode() in text]
            live_code = list(map(self._unreferenced.pop, names))

    def is_unreferenced(self, line: int) -> bool:
        """Whether `line` lies in a top-level function or class that no live code names."""
        index = bisect_right(self._starts, line) - 1
        return index >= 0 and self._names[index] in self._unreferenced


def _get_plain_name(statement: ir.Stmt) -> str:
    """Return the name of a definition, unless a decorator may register it."""
    node = statement.function if type(statement) is ir.Define else statement
    if type(node) is ir.Function or type(node) is ir.ClassDef:
        is_plain = all(ir.get_last_name(entry) in _INERT_DECORATORS for entry in node.decorators)
        return node.name if is_plain else ""
    return ""
