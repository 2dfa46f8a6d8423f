"""Run callbacks when the script imports a module."""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.patching import (
    Function,
    undo_actions,
    wrap_attribute,
)

Action = Callable[[ModuleType], None]


class _Loader:
    def __init__(self, spec: ModuleSpec, is_outermost: bool) -> None:
        self._spec, self._is_outermost = spec, is_outermost
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        with ExitStack() as stack:
            for context in during_library_import if self._is_outermost else ():
                stack.enter_context(context())
            self._loader.exec_module(module)
            run_pending_actions(self._spec.name, module)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_for_user = bool(during_library_import and call_stack.find_user_location())
        if not (is_for_user or name in _pending_actions):
            return None
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            finder.find_spec(name, path, target)
            for finder in finders
            if hasattr(finder, "find_spec")
        )
        spec = next(filter(None, specs), None)
        if spec and spec.has_location and hasattr(spec.loader, "exec_module"):
            is_outermost = is_for_user and call_stack.is_library(spec.origin or "")
            if is_outermost or name in _pending_actions:
                spec.loader = _Loader(spec, is_outermost)  # type: ignore[assignment]
        return spec


# Entered around each library import, whose effects are not the script's: `import jax` draws.
during_library_import: list[Callable[[], AbstractContextManager[None]]] = []
_pending_actions: dict[str, list[Action]] = {}
_finder = _Finder()
# What a fork server imported before the probe, in order. It counts as not yet imported.
preloaded_modules: dict[str, object] = {}


def run_pending_actions(name: str, module: ModuleType) -> None:
    for action in _pending_actions.pop(name, ()):
        action(module)


def after_import(name: str) -> Callable[[Action], Action]:
    """Call the decorated function with the module, now or once the script has imported it."""

    def register(action: Action) -> Action:
        if name in sys.modules and name not in preloaded_modules:
            action(sys.modules[name])
        else:
            actions = _pending_actions.setdefault(name, [])
            actions.append(action)
            undo_actions.append(functools.partial(actions.remove, action))
            if _finder not in sys.meta_path:
                sys.meta_path.insert(0, _finder)
                undo_actions.append(functools.partial(sys.meta_path.remove, _finder))
        return action

    return register


def hook_function(module_name: str, path: str, hook: Function) -> None:
    """Wrap the module's attribute at the dotted `path`, once the module is imported."""

    @after_import(module_name)
    def _(module: ModuleType) -> None:
        *owners, name = path.split(".")
        with suppress(AttributeError):  # another release, or the user's own module of that name
            wrap_attribute(functools.reduce(getattr, owners, module), name)(hook)
