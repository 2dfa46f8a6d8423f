"""Find a project's source files."""

import os
from pathlib import Path

from msgspec import Struct

from jaxcheck_checkers.finding import FileError
from jaxcheck_checkers.path_patterns import Patterns
from jaxcheck_checkers.project_root import INSTALL_DIRECTORIES

SUFFIXES = (".py", ".ipynb")
_IGNORED_PREFIXES = (".#", "._")  # Emacs's locks, and what macOS leaves on a foreign disk
_SKIPPED_DIRECTORIES = INSTALL_DIRECTORIES | {"__pycache__", "node_modules"}


class Listing(Struct):
    files: list[Path] = []
    errors: list[FileError] = []


def is_directory(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - `is_dir` raises where access is denied


def make_absolute(path: Path) -> Path:
    """Resolve the directory only: a linked file belongs to the project that holds the link."""
    if is_directory(path):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def list_sources(directory: Path, root: Path, descend: bool = True) -> Listing:
    """List the sources in `directory`, less hidden ones, environments and what git ignores."""
    inherited = Patterns.read(root / ".git/info/exclude", root)
    for parent in reversed(directory.parents):
        if parent.is_relative_to(root):
            inherited += Patterns.read(parent / ".gitignore", parent)
    # A directory that is asked for by name is read even if it is ignored.
    pending = [(directory, [each for each in inherited if not each.match(str(directory), True)])]
    listing = Listing()
    while pending:
        parent, ignores = pending.pop()
        try:
            entries = {entry.name: entry for entry in os.scandir(parent)}
        except OSError as error:
            listing.errors.append(FileError(parent, f"cannot be listed: {error.strerror}"))
            continue
        if parent != directory and ("pyvenv.cfg" in entries or "conda-meta" in entries):
            continue
        if ".gitignore" in entries:
            ignores = ignores + Patterns.read(parent / ".gitignore", parent)
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False):
                is_wanted = descend and name[0] != "." and name not in _SKIPPED_DIRECTORIES
                if is_wanted and not _is_ignored(entry.path, True, ignores):
                    pending.append((parent / name, ignores))
            elif _is_source(name) and not _is_ignored(entry.path, False, ignores):
                listing.files.append(parent / name)
    return listing


def _is_source(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(_IGNORED_PREFIXES)


def _is_ignored(path: str, is_directory: bool, ignores: list[Patterns]) -> bool:
    verdicts = (patterns.match(path, is_directory) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)
