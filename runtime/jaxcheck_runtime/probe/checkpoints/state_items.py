"""Find the objects that hold training state, each with a way to read and to write it."""

import copy
import functools
import operator
import re
import sys
from collections.abc import Callable, Iterator, MutableMapping
from types import FrameType
from typing import Any, NamedTuple

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import is_jax_array, is_torch_tensor
from jaxcheck_runtime.introspection.object_graph import ObjectSearch, get_attributes
from jaxcheck_runtime.protocol.overrides import Source

_RNG, _MODEL = Source.UNRESTORED_RNG_STATE, Source.UNRESTORED_MODEL_STATE
_OPTIMIZER, _SCHEDULER = Source.UNRESTORED_OPTIMIZER_STATE, Source.UNRESTORED_SCHEDULER_STATE
# These only name the cause.
_OPTIMIZER_PATH = re.compile(r"opt|moment|velocity|\.(mu|nu|trace|count)\b")
_SCHEDULER_PATH = re.compile(r"sched|warm|anneal|decay")
_MAX_TENSOR_SIZE = 1 << 26  # a larger loose tensor is a dataset


class StateItem(NamedTuple):
    name: str
    source: Source
    read: Callable[[], Any]
    write: Callable[[Any], object]


def iter_stream_items() -> Iterator[StateItem]:
    for name, getter, setter in (
        ("random", "getstate", "setstate"),
        ("numpy.random", "get_state", "set_state"),
        ("torch.random", "get_rng_state", "set_rng_state"),
    ):
        if module := sys.modules.get(name):
            yield StateItem(name, _RNG, getattr(module, getter), getattr(module, setter))


def iter_state_items(frame: FrameType) -> Iterator[StateItem]:
    """`frame` must be the one being traced, or else its local variables cannot be assigned."""
    yield from iter_stream_items()
    for name, value in ObjectSearch(
        lambda value: _describe_object("", value) is not None
    ).find_in_user_variables():
        yield from filter(None, [_describe_object(name, value)])
    # Each access to `f_locals` discards earlier assignments to it.
    for scope in {id(scope): scope for scope in (frame.f_locals, frame.f_globals)}.values():
        for name in list(scope):
            yield from _iter_immutable_items(name, scope, name, depth=2)


def _is_instance(value: object, module_name: str, type_name: str) -> bool:
    return issubclass(type(value), getattr(sys.modules.get(module_name), type_name, ()))


def _describe_object(name: str, value: Any) -> StateItem | None:
    """An object whose state can be set in place."""
    if _is_instance(value, "torch.utils.data", "DataLoader") and value.generator:
        name, value = f"{name}.generator", value.generator
    if _is_instance(value, "random", "Random") and type(value).__name__ != "SystemRandom":
        return StateItem(name, _RNG, value.getstate, value.setstate)
    if _is_instance(value, "numpy.random", "Generator"):
        bits = value.bit_generator
        return StateItem(name, _RNG, lambda: bits.state, functools.partial(setattr, bits, "state"))
    if _is_instance(value, "numpy.random", "RandomState") or _is_instance(
        value, "torch", "Generator"
    ):
        return StateItem(name, _RNG, value.get_state, value.set_state)
    for module_name, type_name, source in (
        ("torch.optim", "Optimizer", _OPTIMIZER),
        ("torch.optim.lr_scheduler", "LRScheduler", _SCHEDULER),
        ("torch.amp", "GradScaler", _MODEL),
        ("torch.nn", "Module", _MODEL),
    ):
        if _is_instance(value, module_name, type_name):
            return StateItem(
                name,
                source,
                value.state_dict,
                lambda state: value.load_state_dict(copy.deepcopy(state)),
            )
    if is_torch_tensor(value) and value.is_leaf and value.numel() < _MAX_TENSOR_SIZE:
        # Integers are the order of the data, or a batch that was fetched ahead.
        source = _MODEL if value.is_floating_point() else Source.UNRESTORED_ITERATION_STATE
        return StateItem(
            name, source, value.detach, lambda state: setattr(value, "data", state.to(value.device))
        )
    return None


def _iter_immutable_items(
    name: str, scope: MutableMapping[str, Any], key: str, depth: int
) -> Iterator[StateItem]:
    """Numbers and trees of JAX arrays, which are set by assigning their variable or attribute."""
    value = scope[key]
    if key.startswith("__"):
        return
    if type(value) in (int, float):
        is_schedule = type(value) is float or _SCHEDULER_PATH.search(name)
        source = _SCHEDULER if is_schedule else Source.UNRESTORED_ITERATION_STATE
        yield StateItem(
            name, source, lambda: scope[key], functools.partial(operator.setitem, scope, key)
        )
    elif (jax := sys.modules.get("jax")) and any(map(is_jax_array, _get_leaves(jax, value))):
        yield from _iter_tree_items(jax, name, scope, key)
    elif depth and call_stack.is_user_class(type(value)) and hasattr(value, "__dict__"):
        for attribute in list(vars(value)) if get_attributes(value) else ():
            yield from _iter_immutable_items(
                f"{name}.{attribute}", vars(value), attribute, depth - 1
            )


def _get_leaves(jax: Any, value: object) -> list[Any]:
    try:
        leaves: list[Any] = jax.tree.leaves(value)
    except Exception:  # such as a dict whose keys cannot be sorted
        return []
    return leaves


def _iter_tree_items(
    jax: Any, name: str, scope: MutableMapping[str, Any], key: str
) -> Iterator[StateItem]:
    """One item for the tree's keys, one for its optimizer state, and one for its other arrays."""
    from jaxcheck_runtime.probe.jax.jaxpr_analysis import is_key

    def classify(path: Any, leaf: Any) -> Source:
        if is_key(leaf) or "rng" in jax.tree_util.keystr(path):
            return _RNG
        is_optimizer = _OPTIMIZER_PATH.search(f"{name}{jax.tree_util.keystr(path)}")
        return _OPTIMIZER if is_optimizer else _MODEL

    def read(indices: list[int]) -> list[Any]:
        leaves = jax.tree.leaves(scope[key])
        return [jax.device_get(getattr(leaves[i], "_base_array", leaves[i])) for i in indices]

    def write(indices: list[int], values: list[Any]) -> None:
        leaves, structure = jax.tree.flatten(scope[key])
        for index, array in zip(indices, values, strict=True):
            implementation = getattr(leaves[index], "_impl", None)
            array = jax.numpy.asarray(array)
            leaves[index] = (
                jax.random.wrap_key_data(array, impl=implementation) if implementation else array
            )
        tree, nnx = structure.unflatten(leaves), sys.modules.get("flax.nnx")
        if nnx and isinstance(tree, nnx.Pytree):  # other variables refer to the same object
            nnx.update(scope[key], nnx.state(tree))
        else:
            scope[key] = tree

    groups: dict[Source, list[int]] = {}
    for index, (path, leaf) in enumerate(jax.tree_util.tree_leaves_with_path(scope[key])):
        data = getattr(leaf, "_base_array", leaf)
        if hasattr(data, "is_deleted") and (data.is_deleted() or not data.is_fully_addressable):
            continue
        if hasattr(data, "__array__") and data.size < _MAX_TENSOR_SIZE:
            groups.setdefault(classify(path, leaf), []).append(index)
    for source, indices in groups.items():
        part = f" (its {source.split('-')[1]} state)" if len(groups) > 1 else ""
        yield StateItem(
            name + part, source, functools.partial(read, indices), functools.partial(write, indices)
        )
