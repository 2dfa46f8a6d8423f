"""Import from the symlink tree, where it holds another revision of the project's files.

The import system calls `posix` directly, so an editable install would lead it to the real files.
"""

import os
import posix
import sys
from importlib.machinery import SourceFileLoader
from types import SimpleNamespace
from typing import Any

from jaxcheck_runtime.paths import is_within
from jaxcheck_runtime.probe.patching import Function, patch_attribute, wrap_attribute


def install(directories: tuple[str, ...]) -> None:
    def select_by_path(name: str) -> Function:
        redirected, original = getattr(os, name), getattr(posix, name)
        return lambda path: (redirected if is_project_path(path) else original)(path)

    def is_project_path(path: Any) -> bool:
        return is_within(os.fspath(path), directories)

    functions = vars(posix) | {name: select_by_path(name) for name in ("stat", "listdir")}
    patch_attribute(sys.modules["_frozen_importlib_external"], "_os", SimpleNamespace(**functions))

    @wrap_attribute(SourceFileLoader, "get_data")
    def read_file(original: Function, loader: object, path: Any) -> Any:
        if not is_project_path(path):
            return original(loader, path)
        with open(path, "rb") as file:
            return file.read()
