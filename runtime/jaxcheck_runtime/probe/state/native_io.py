"""Library functions that write or read in native code or in a thread, where no audit hook sees it.

Only public names are used: a library that moves a private one would go unseen.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from jaxcheck_runtime.probe.import_hooks import after_import, hook_function
from jaxcheck_runtime.probe.patching import Function, wrap_attribute


class FileFunctions(NamedTuple):
    path_indices: list[tuple[str, str, int]]  # the module, the function, and its path argument
    orbax_prefix: str  # of the functions of Orbax's version 1 API


_SAFETENSORS = ("safetensors.torch", "safetensors.numpy", "safetensors.flax")
WRITERS = FileFunctions(
    [
        ("torch", "save", 1),
        *((module, "save_file", 1) for module in _SAFETENSORS),
        ("orbax.checkpoint", "Checkpointer.save", 1),
        ("orbax.checkpoint", "AsyncCheckpointer.save", 1),
        ("lightning.fabric.plugins.io", "TorchCheckpointIO.save_checkpoint", 2),
        ("lightning_fabric.plugins.io", "TorchCheckpointIO.save_checkpoint", 2),
    ],
    "save",
)
READERS = FileFunctions(
    [
        *((module, "load_file", 0) for module in _SAFETENSORS),
        ("pyarrow", "memory_map", 0),
        ("orbax.checkpoint", "Checkpointer.restore", 1),
    ],
    "load",
)


def observe_paths(functions: FileFunctions, on_path: Callable[[object], None]) -> None:
    def call(path_index: int, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        keyword_paths = map(kwargs.get, ("f", "filename", "directory", "path"))
        on_path(next(filter(None, (*args[path_index : path_index + 1], *keyword_paths)), None))
        return original(*args, **kwargs)

    def call_method(original: Function, checkpointer: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(checkpointer, *args, **kwargs)
        if functions is READERS or result:  # its policy may decline to save
            on_path(checkpointer.directory)
        return result

    for module_name, attribute, path_index in functions.path_indices:
        hook_function(module_name, attribute, functools.partial(call, path_index))

    @after_import("orbax.checkpoint.experimental.v1")
    def _(module: ModuleType) -> None:
        checkpointer_type = getattr(getattr(module, "training", None), "Checkpointer", object)
        for owner, hook in ((module, functools.partial(call, 0)), (checkpointer_type, call_method)):
            names = [name for name in vars(owner) if name.startswith(functions.orbax_prefix)]
            wrap_attribute(owner, *(x for x in names if callable(getattr(owner, x))))(hook)
