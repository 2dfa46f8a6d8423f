"""Find a project's root. The runtime commands use this too, so it imports no dependency."""

import os
from pathlib import Path

INSTALL_DIRECTORIES = frozenset({"site-packages", "dist-packages"})
_ROOT_MARKERS = ("pyproject.toml", ".jaxcheck.yaml", ".jaxcheck.yml", "setup.py", "setup.cfg")


def _contains_any(directory: Path, *names: str) -> bool:
    return any(os.path.lexists(directory / name) for name in names)


def is_home_or_anchor(directory: Path) -> bool:
    """Whether the subdirectories of `directory` are unrelated, and too many to read for context."""
    return directory in (Path.home(), Path(directory.anchor))


def find_root(directory: Path) -> Path:
    """Return the directory whose files may call into those of the absolute `directory`."""
    marked = None
    for candidate in (directory, *directory.parents):
        if candidate.parent.name in INSTALL_DIRECTORIES:
            return candidate
        if _contains_any(candidate, ".git") and candidate != Path.home():
            return candidate
        if marked is None and _contains_any(candidate, *_ROOT_MARKERS):
            marked = candidate
    if marked:
        return marked
    here = Path.cwd()
    if directory.is_relative_to(here) and not is_home_or_anchor(here):
        return here
    while _contains_any(directory, "__init__.py") and directory != directory.parent:
        directory = directory.parent
    return directory
