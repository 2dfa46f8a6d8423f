"""Find the variables that a step can reach other than through its arguments."""

import functools
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.call_stack import is_user_class, is_user_module
from jaxcheck_runtime.introspection.object_graph import ObjectSearch

UNBOUND: Any = object()
_CODE_TYPES = (FunctionType, MethodType, ModuleType, type, functools.partial)


class Binding(NamedTuple):
    """A global, a closure variable, a class attribute, or the default arguments of a function."""

    name: str
    owner: Any  # a dictionary, or an object with the attribute `key`
    key: str

    def get_value(self) -> Any:
        if isinstance(self.owner, dict):
            return self.owner.get(self.key, UNBOUND)
        with suppress(ValueError):  # an empty cell
            return getattr(self.owner, self.key)
        return UNBOUND

    def set_value(self, value: object) -> None:
        if value is self.get_value():
            return
        if isinstance(self.owner, dict):
            self.owner[self.key] = value
            if value is UNBOUND:
                del self.owner[self.key]
        elif value is UNBOUND:
            delattr(self.owner, self.key)
        else:
            setattr(self.owner, self.key, value)


def find_bindings(*roots: object) -> list[Binding]:
    """Those named by the user's functions and classes that `roots` lead to."""
    bindings: dict[tuple[int, str], Binding] = {}
    visited: dict[int, object] = {}
    pending = list(roots)

    def collect_code(value: object) -> bool:
        """Called once for each object. It matches nothing, so that the search goes on."""
        if issubclass(type(value), _CODE_TYPES):
            pending.append(value)
        elif not issubclass(type(value), str | bytes | int | float):
            pending.append(type(value))
            if callable(value):  # such as a jitted function
                pending.append(inspect.getattr_static(value, "__wrapped__", None))
        return False

    search = ObjectSearch(collect_code)
    while pending:
        if id(value := pending.pop()) in visited:
            continue
        visited[id(value)] = value
        if not issubclass(type(value), _CODE_TYPES):
            search.find_within("", value)
            continue
        pending += _get_referenced_objects(value)
        for binding in _iter_own_bindings(value):
            bindings.setdefault((id(binding.owner), binding.key), binding)
            pending.append(binding.get_value())
    return list(bindings.values())


def _get_referenced_objects(value: Any) -> list[object]:
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):  # a library's decorator may wrap the user's function
        cells = (Binding("", cell, "cell_contents") for cell in value.__closure__ or ())
        contents = [vars(value).get("__wrapped__"), *(cell.get_value() for cell in cells)]
        return [content for content in contents if isinstance(content, FunctionType | MethodType)]
    if isinstance(value, type) and is_user_class(value):
        members = vars(value).values()
        accessors = [member.fget for member in members if isinstance(member, property)]
        methods = [x.__func__ for x in members if isinstance(x, staticmethod | classmethod)]
        return [*value.__bases__, *filter(callable, members), *accessors, *methods]
    return []


def _iter_own_bindings(value: Any) -> Iterator[Binding]:
    if isinstance(value, type) and is_user_class(value) and not issubclass(value, Enum):
        for name, member in list(vars(value).items()):
            if not (name.startswith(("__", "_abc_")) or hasattr(type(member), "__get__")):
                yield Binding(f"{value.__name__}.{name}", value, name)
    if not (isinstance(value, FunctionType) and _is_user_code(value)):
        return
    cells: tuple[CellType, ...] = value.__closure__ or ()
    for name, cell in zip(value.__code__.co_freevars, cells, strict=True):
        yield Binding(name, cell, "cell_contents")
    for key in ("__defaults__", "__kwdefaults__"):
        if getattr(value, key):
            yield Binding(f"{value.__name__}.{key}", value, key)
    names = [name for name in _iter_names(value.__code__) if not name.startswith(("__", "@"))]
    closure_values = [Binding("", cell, "cell_contents").get_value() for cell in cells]
    imported = [sys.modules.get(name) for name in names]
    namespaces = [value.__globals__]
    namespaces += [vars(x) for x in (*closure_values, *imported) if is_user_module(x)]
    for namespace in namespaces:
        for name in names:
            if name in namespace or namespace is value.__globals__:
                yield Binding(name, namespace, name)
            module = namespace.get(name)
            if is_user_module(module) and not any(vars(module) is x for x in namespaces):
                namespaces.append(vars(module))


def _iter_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


def _is_user_code(function: FunctionType) -> bool:
    is_main = function.__globals__.get("__name__") == "__main__"  # as in a REPL or a notebook
    return is_main or not call_stack.is_library(function.__code__.co_filename)
