"""A cheap fingerprint of any value, equal in two runs unless its content or order differs."""

import sys
from collections.abc import Callable
from itertools import islice
from typing import Any
from zlib import crc32

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection import object_graph
from jaxcheck_runtime.protocol.trace import ARRAY_MARK, SET_MARK

_MAX_NODE_COUNT = 400
_SCALAR_TYPES = (bool, int, float, complex, str, bytes)


def compute_fingerprint(value: object, read_host: Callable[[object], Any]) -> str:
    marks: set[str] = set()
    remaining_nodes = [_MAX_NODE_COUNT]

    def digest(value: Any, depth: int) -> int:
        value_type, numpy = type(value), sys.modules.get("numpy")
        remaining_nodes[0] -= 1
        if value_type in _SCALAR_TYPES:
            return _digest_scalar(value)
        if host_tensor := read_host(value):
            marks.add(ARRAY_MARK)
            return int(host_tensor.digest[:8], 16)
        if (
            numpy
            and issubclass(value_type, (numpy.ndarray, numpy.generic))
            and value_type.__module__ == "numpy"
        ):
            marks.add(ARRAY_MARK)
            return 0 if value.dtype.hasobject else crc32(value.flat[: 1 << 18].tobytes())
        if issubclass(value_type, set | frozenset):
            # The order of a set does no harm until somebody iterates over it.
            marks.update(SET_MARK if depth == 0 else "")
            return len(value)
        if call_stack.get_module_name(value_type).startswith("pathlib"):
            return _digest_scalar(value.name)
        if depth > 8 or remaining_nodes[0] < 0:
            return 0
        if issubclass(value_type, dict):
            parts = [
                part for item in list(islice(dict.items(value), _MAX_NODE_COUNT)) for part in item
            ]
        elif issubclass(value_type, list | tuple):
            parts = list(islice(value, _MAX_NODE_COUNT))
        elif _should_traverse(value_type):
            parts = [child for _, child in object_graph.get_children(value)]
        else:
            return 0
        return hash(tuple(digest(part, depth + 1) for part in parts if remaining_nodes[0] > 0))

    total = digest(value, 0)
    return f"{''.join(sorted(marks))}:{total:x}"


def _digest_scalar(value: Any) -> int:
    if isinstance(value, str):
        # Each run's symlink tree has a path of its own.
        text = call_stack.get_real_path(value) if "/jaxcheck-" in value else value
        return crc32(text.encode(errors="replace"))
    return crc32(value) if isinstance(value, bytes) else hash(value) if value == value else 0


def _should_traverse(value_type: type) -> bool:
    """Models and the user's own objects. Other libraries' objects are full of ids and times."""
    if any(base.__name__ in ("Module", "Variable", "TensorDataset") for base in value_type.__mro__):
        return True
    return call_stack.is_user_class(value_type)
