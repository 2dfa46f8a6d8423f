"""What a single step changed and returned, as the entries of a trace."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from jaxcheck_runtime.introspection.host_tensors import (
    is_torch_tensor,
    iter_host_tensors,
    to_host_tensor,
)
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.introspection.tensor_summary import summarize_tensor
from jaxcheck_runtime.protocol.element_types import EPSILON
from jaxcheck_runtime.protocol.trace import Entry, Role


def take_snapshot(state: dict[str, Any], record_samples: bool) -> tuple[dict[str, Entry], set[str]]:
    """Every tensor and number by name, and the devices that hold them."""
    store = SimpleNamespace(**state)  # one search, so that a shared tensor has one name
    tensors = {
        name.lstrip("."): x for name, x in ObjectSearch(is_torch_tensor).find_within("", store)
    }
    weights = {name: x for name, x in tensors.items() if x.is_leaf and x.requires_grad}
    host_tensors = {
        name.lstrip("."): host_tensor for name, host_tensor in iter_host_tensors("", store)
    }
    roles = dict.fromkeys(weights, Role.PARAMETER)
    for name, weight in weights.items():
        if gradient := to_host_tensor(weight.grad):
            host_tensors[f"{name}.grad"], roles[f"{name}.grad"] = gradient, Role.GRADIENT
    entries = {
        name: summarize_tensor(
            roles.get(name) or _guess_role(name, name in tensors), name, host_tensor, record_samples
        )
        for name, host_tensor in host_tensors.items()
    }
    return entries, {host_tensor.device for host_tensor in host_tensors.values()}


def _guess_role(name: str, is_torch: bool) -> Role:
    if "opt" in name.partition(".")[0]:
        return Role.OPTIMIZER
    return Role.BUFFER if is_torch else Role.PARAMETER


def iter_changes(before: dict[str, Entry], after: dict[str, Entry]) -> Iterator[Entry]:
    for name, entry in after.items():
        if name not in before or before[name].content != entry.content:
            yield from [before[name]._replace(role=Role.INITIAL)] if name in before else []
            yield entry


def iter_results(before: dict[str, Entry], returned: dict[str, Entry]) -> Iterator[Entry]:
    """A returned weight is paired with the argument that it updates, to judge how far it moved."""
    unmatched = dict(before)
    for name, entry in returned.items():
        path = name.removeprefix("result")
        suffixes = [path, path.partition("]")[2]] if path.startswith("[") else [path]
        start = next(
            (
                key
                for key, old in unmatched.items()
                if old.content[:2] == entry.content[:2] and _strip_argument_name(key) in suffixes
            ),
            None,
        )
        if start and entry.shape and entry.dtype in EPSILON:
            yield unmatched.pop(start)._replace(role=Role.INITIAL, name=name)
            yield entry._replace(role=Role.PARAMETER)
        else:
            yield entry._replace(role=Role.RESULT)


def _strip_argument_name(name: str) -> str:
    return next((name[i:] for i, letter in enumerate(name) if letter in ".["), "")
