"""Import a pure-Python dependency of jaxcheck that the script's environment lacks."""

import os
import sys
from collections.abc import Container
from importlib.machinery import ModuleSpec, PathFinder

from jaxcheck_runtime.protocol.run_config import LIBRARY_PATH_VARIABLE


class _FallbackFinder:
    def __init__(self, names: Container[str]) -> None:
        self._names = names
        self._paths = os.getenv(LIBRARY_PATH_VARIABLE, "").split(os.pathsep)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._paths) if name in self._names else None


def add_fallback_packages(*names: str) -> None:
    sys.meta_path.append(_FallbackFinder(names))
