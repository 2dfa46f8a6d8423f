"""Record a run's library imports for the fork server, and instrument those that it preloaded."""

import functools
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import FileIO
from os import getpid
from types import ModuleType
from typing import Any

from jaxcheck_runtime.paths import strip_symlink_trees
from jaxcheck_runtime.probe import import_hooks
from jaxcheck_runtime.probe.patching import undo_actions
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.event_log import LIBRARY_IMPORTS


def install(recorder: Recorder) -> None:
    """Log each module with `sys.path`, and the variables that the script set since the last."""
    import_hooks.during_library_import.append(_pause_garbage_collection)
    log_path = f"{recorder.run_config.directory}/{LIBRARY_IMPORTS}"
    if recorder.run_config.is_experiment or os.access(log_path, os.F_OK):
        return  # only the first process of a run is forked
    FileIO(log_path, "a").close()
    pid, environment = getpid(), dict(os.environ)

    @contextmanager
    def record_import() -> Iterator[None]:
        nonlocal environment
        module_name = next(reversed(list(sys.modules)))
        changes = get_environment_changes(environment)
        yield
        environment = dict(os.environ)
        if getpid() == pid and not module_name.startswith("jaxcheck_runtime"):
            line = json.dumps([module_name, list(map(str, sys.path)), changes])
            with FileIO(log_path, "a") as file:
                file.write(f"{strip_symlink_trees(line)}\n".encode())

    import_hooks.during_library_import.append(record_import)


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """An import creates many objects and little garbage. This pays for the sandbox's overhead."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # into the oldest generation, without a pass over them
        if was_enabled:
            gc.enable()


def get_environment_changes(previous: dict[str, str]) -> dict[str, str | None]:
    names = previous.keys() | os.environ.keys()
    return {name: os.getenv(name) for name in names if os.getenv(name) != previous.get(name)}


def replay_imports() -> None:
    """Do to each preloaded module what the probe would have done had it been imported now."""
    replacements: dict[int, object] = {}
    patch_count = 0
    with ExitStack() as stack:
        for context in import_hooks.during_library_import:
            stack.enter_context(context())
        for name in list(import_hooks.preloaded_modules):
            for undo in undo_actions[patch_count:]:
                if isinstance(undo, functools.partial) and undo.func is setattr:
                    owner, attribute, original = undo.args
                    if isinstance(owner, ModuleType):
                        replacements[id(original)] = getattr(owner, attribute)
            patch_count = len(undo_actions)
            module: Any = import_hooks.preloaded_modules.pop(name)
            if issubclass(type(module), ModuleType):  # cffi's `lib` only claims to be one
                _rebind_names(module, replacements)
                import_hooks.run_pending_actions(name, module)


def _rebind_names(module: ModuleType, replacements: dict[int, object]) -> None:
    """`from time import time` has copied the original function."""
    namespace = object.__getattribute__(module, "__dict__")  # which does not load a lazy module
    if "__file__" not in namespace:
        return  # a built-in module imports nothing
    for name in [name for name, value in namespace.items() if id(value) in replacements]:
        while id(namespace[name]) in replacements:
            namespace[name] = replacements[id(namespace[name])]
