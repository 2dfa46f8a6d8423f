"""Traverse the user's variables without running any of their code."""

import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import (
    BuiltinFunctionType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

from jaxcheck_runtime import call_stack

_ATOMS = (str, bytes, int, float, complex, type(None), type, ModuleType)
_OPAQUE = (*_ATOMS, FunctionType, BuiltinFunctionType, MethodType)
# The content of these modules' objects depends on the timing of other threads.
_CONCURRENT_MODULES = (
    "queue",
    "threading",
    "multiprocessing",
    "logging",
    "concurrent",
    "torch.utils.data",
)
# Attributes that only store an object's content, and that users never write in a name.
_MODULE_STORES = ("_parameters", "_buffers", "_modules")
_STORES = ("_mapping", "_dict", "_raw_value", "raw_value")
_MAX_CONTAINER_LENGTH, _MAX_DEPTH, _MAX_NODE_COUNT = 5000, 16, 50_000
_MAX_EXPLICIT_DEPTH = 200  # for a value that is known to matter; below the recursion limit


def iter_user_variables() -> Iterator[tuple[str, object]]:
    """The innermost frame's come first."""
    frames = list(call_stack.iter_user_frames())
    scopes = [_get_frame_locals(frame) for frame in frames] + [frame.f_globals for frame in frames]
    for scope in (*scopes, vars(sys.modules["__main__"])):
        yield from (item for item in list(scope.items()) if not str(item[0]).startswith("__"))


def _get_frame_locals(frame: FrameType) -> dict[str, Any]:
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # Before 3.13 the frame keeps the snapshot, and with it an old copy of the weights. A
    # fourth reference is the script's own `locals()`, and a tracer would write it back.
    is_snapshot = type(snapshot) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_snapshot and sys.getrefcount(snapshot) <= 3 and not sys.gettrace():
        snapshot.clear()
    return variables


def get_attributes(value: object) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    if not issubclass(type(value), _OPAQUE):
        for name, slot in _get_slots(type(value)):  # type: ignore[arg-type]
            with suppress(AttributeError):
                attributes[name] = slot.__get__(value)
        with suppress(AttributeError, TypeError):
            attributes |= object.__getattribute__(value, "__dict__")
        for store in _MODULE_STORES:
            if isinstance(attributes.get(store), dict):
                attributes |= attributes.pop(store)
    return attributes


@functools.cache
def _get_slots(value_type: type) -> list[tuple[str, Any]]:
    members = (
        item
        for base in value_type.__mro__
        if "__slots__" in vars(base)
        for item in vars(base).items()
    )
    return [(name, slot) for name, slot in members if type(slot) is MemberDescriptorType]


def get_children(value: Any, max_length: int = _MAX_CONTAINER_LENGTH) -> list[tuple[str, object]]:
    """Each child, with the suffix that its name adds to the parent's."""
    value_type = type(value)
    if issubclass(value_type, dict):
        items = list(dict.items(value)) if dict.__len__(value) <= max_length else []
        return [
            (f"[{key if type(key) in (str, int) else index!r}]", child)
            for index, (key, child) in enumerate(items)
        ]
    if issubclass(value_type, tuple) and hasattr(value_type, "_fields"):
        return [(f".{name}", child) for name, child in zip(value._fields, value, strict=False)]
    if issubclass(value_type, list | tuple | deque):
        items = list(value) if len(value) <= max_length else []
        return [(f"[{index}]", child) for index, child in enumerate(items)]
    if call_stack.get_module_name(value_type).startswith(
        "torch._dynamo"
    ):  # its counters and timings vary
        attributes = get_attributes(value)
        return [("._orig_mod", attributes["_orig_mod"])] if "_orig_mod" in attributes else []
    if call_stack.get_module_name(value_type).startswith(_CONCURRENT_MODULES):
        return []
    return [
        ("" if name in _STORES else f".{name}", child)
        for name, child in get_attributes(value).items()
    ]


NamedObjects = list[tuple[str, Any]]


class ObjectSearch:
    """Visits each object once. Only a search of all the user's variables is bounded in size."""

    def __init__(
        self,
        is_match: Callable[[object], bool],
        on_container: Callable[[NamedObjects], NamedObjects] = lambda matches: matches,
    ) -> None:
        """`on_container` filters the matches of each container before they propagate."""
        self._is_match, self._on_container = is_match, on_container
        self._seen: dict[int, object] = {}
        self._nodes_left = self._max_length = sys.maxsize

    def find_within(self, name: str, value: object) -> NamedObjects:
        return self._visit(name, value, _MAX_EXPLICIT_DEPTH)

    def find_in_user_variables(self) -> NamedObjects:
        matches, self._max_length = [], _MAX_CONTAINER_LENGTH
        for name, value in iter_user_variables():
            self._nodes_left = _MAX_NODE_COUNT
            matches += self._visit(name, value, _MAX_DEPTH)
        return matches

    def _visit(self, name: str, value: object, depth: int) -> NamedObjects:
        if issubclass(type(value), _OPAQUE):
            return [(name, value)] if self._is_match(value) else []
        if id(value) in self._seen:
            return []
        self._seen[id(value)] = value
        self._nodes_left -= 1
        if self._is_match(value):
            return [(name, value)]
        if not depth or self._nodes_left < 0:
            return []
        matches: NamedObjects = []
        for suffix, child in get_children(value, self._max_length):
            matches += self._visit(f"{name}{suffix}", child, depth - 1)
        return matches and self._on_container(matches)
