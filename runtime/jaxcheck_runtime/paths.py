"""Comparisons of absolute paths."""

import re
from collections.abc import Iterable
from pathlib import Path

_SYMLINK_TREE = re.compile(r"(?:/[^/\s:,=\"']+)*?/jaxcheck-\w+/\d+/view(?![^/\s:,\"'])")


def get_outermost_paths(paths: Iterable[Path | str]) -> tuple[str, ...]:
    unique = set(map(Path, paths))
    return tuple(sorted(str(path) for path in unique if unique.isdisjoint(path.parents)))


def is_within(path: str, directories: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(directory.rstrip("/") + "/") for directory in directories)


def strip_symlink_trees(text: str) -> str:
    """Replace each path into a run's symlink tree by the path that it mirrors."""
    return _SYMLINK_TREE.sub("", text) if "/view" in text else text
