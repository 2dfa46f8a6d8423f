"""The script's modules, and the names by which the user knows their tensors."""

import re
import weakref
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch.nn import Module

from jaxcheck_runtime.introspection.host_tensors import is_torch_tensor
from jaxcheck_runtime.introspection.object_graph import ObjectSearch

_WRAPPERS = re.compile(r"^module\.|_orig_mod\.|_checkpoint_wrapped_module\.")

NamedTensors = list[tuple[str, torch.Tensor]]


class ModelRegistry:
    def __init__(self) -> None:
        self._modules: weakref.WeakValueDictionary[int, Module] = weakref.WeakValueDictionary()
        self._trained: dict[int, tuple[str, Module]] = {}  # roots, each with its prefix
        self._names: dict[int, tuple[str, weakref.ref[torch.Tensor]]] = {}
        self._trained_module_ids: set[int] = set()

    def add(self, module: Module) -> None:
        self._modules[id(module)] = module

    def is_trained(self, module: Module) -> bool:
        return id(module) in self._trained_module_ids

    def name_weights(
        self, weights: Sequence[torch.Tensor], others: Iterable[torch.Tensor] = ()
    ) -> NamedTensors:
        """`others` are trained too, so their models' names must not clash with these."""
        if not all(map(self._has_name, weights)):
            self._assign_names([*weights, *others])
        return [(self._names[id(weight)][0], weight) for weight in weights]

    def _has_name(self, weight: torch.Tensor) -> bool:
        return id(weight) in self._names and self._names[id(weight)][1]() is weight

    def _assign_names(self, weights: list[torch.Tensor]) -> None:
        unnamed = {id(weight): weight for weight in weights if not self._has_name(weight)}
        roots = []
        for root in self._find_root_modules():
            if owned := [item for item in root.named_parameters() if id(item[1]) in unnamed]:
                roots.append((root, owned))
                for _, weight in owned:
                    del unnamed[id(weight)]
        variables = {}
        has_several = len(self._trained.keys() | {id(root) for root, _ in roots}) > 1
        if unnamed or has_several:
            search = ObjectSearch(
                lambda value: is_torch_tensor(value) or issubclass(type(value), Module)
            )
            variables = {id(value): name for name, value in search.find_in_user_variables()}
        for root, owned in roots:
            label = f"{variables.get(id(root), type(root).__name__)}." if has_several else ""
            prefix, _ = self._trained.setdefault(id(root), (label, root))
            self._trained_module_ids.update(map(id, root.modules()))
            for name, weight in owned:
                self._names[id(weight)] = prefix + _WRAPPERS.sub("", name), weakref.ref(weight)
        for index, (key, tensor) in enumerate(unnamed.items()):
            self._names[key] = variables.get(key, f"parameter[{index}]"), weakref.ref(tensor)

    def _find_root_modules(self) -> list[Module]:
        """The largest first, since a slice of a model is a root too."""
        modules = [module for module in list(self._modules.values()) if "_modules" in vars(module)]
        inner = {id(child) for module in modules for child in module.children()}
        roots = [module for module in modules if id(module) not in inner]
        return sorted(roots, key=lambda root: -len(list(root.parameters())))

    def iter_parameters(self) -> Iterator[tuple[str, torch.Tensor]]:
        for prefix, root in self._trained.values():
            for name, parameter in root.named_parameters():
                yield prefix + _WRAPPERS.sub("", name), parameter

    def iter_buffers(self) -> Iterator[tuple[str, torch.Tensor]]:
        """Those that a checkpoint holds. The rest are scratch space, or show in the loss."""
        for prefix, root in self._trained.values():
            for path, module in root.named_modules():
                for name, buffer in module._buffers.items():
                    if buffer is not None and name not in module._non_persistent_buffers_set:
                        yield prefix + _WRAPPERS.sub("", f"{path}.{name}".lstrip(".")), buffer
