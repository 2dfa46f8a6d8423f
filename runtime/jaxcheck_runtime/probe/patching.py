"""Wrap functions so that the script cannot detect the wrapper."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

Function = Callable[..., Any]

undo_actions: list[Callable[[], object]] = []


class _BuiltinProxy(functools.partial[Any]):
    """Like the built-in function that it replaces, it does not bind when a class holds it."""

    qualified_name: tuple[str, str]

    def __get__(self, instance: object, owner: object = None) -> "_BuiltinProxy":
        return self

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.args[0]  # as in `os.stat in os.supports_fd`

    def __hash__(self) -> int:
        return hash(self.args[0])

    def __reduce__(self) -> Any:
        return _import_attribute, self.qualified_name


def _import_attribute(module: str, name: str) -> Any:
    return getattr(__import__(module, fromlist=[name]), name)


def patch_attribute(owner: object, name: str, value: object) -> None:
    undo_actions.append(functools.partial(setattr, owner, name, getattr(owner, name)))
    setattr(owner, name, value)


@contextmanager
def scoped_patches() -> Iterator[None]:
    """On exit, undo every patch that was made inside the block."""
    start_index = len(undo_actions)
    try:
        yield
    finally:
        for undo in reversed(undo_actions[start_index:]):
            undo()
        del undo_actions[start_index:]


def wrap_attribute(owner: Any, *names: str) -> Callable[[Function], Function]:
    """Replace each attribute by the decorated hook, which gets the original as its first argument.

    A missing attribute is an error: a probe without its hooks would report "identical".
    """

    def replace(hook: Function) -> Function:
        for name in names:
            patch_attribute(owner, name, _create_wrapper(owner, name, hook))
        return hook

    return replace


def _create_wrapper(owner: Any, name: str, hook: Function) -> Function:
    original = getattr(owner, name)
    if isinstance(owner, ModuleType) and not isinstance(original, FunctionType):
        proxy = _BuiltinProxy(hook, original)
        proxy.qualified_name = owner.__name__, name
        return functools.update_wrapper(proxy, original, updated=())

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    return wrapper


def set_on_builtin_type(owner: type, name: str, value: object) -> None:
    """Substituting a subclass would break `isinstance` and pickling."""
    import ctypes
    import gc
    import inspect

    undo_actions.append(
        functools.partial(set_on_builtin_type, owner, name, inspect.getattr_static(owner, name))
    )
    gc.get_referents(vars(owner))[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
