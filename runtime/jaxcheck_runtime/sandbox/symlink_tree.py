"""A private mirror of the file system, for machines that allow no overlay mount.

The tree starts as one *lower link* to the real root. Copying up a path replaces each lower link on
the way to it: a directory by a directory of lower links, and a file by a copy.
"""

import fcntl
import os
import re
import shutil
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from io import FileIO
from itertools import islice
from pathlib import Path
from posix import access, readlink  # the probe patches these in `os`

from jaxcheck_runtime.paths import is_within, strip_symlink_trees
from jaxcheck_runtime.sandbox.base import (
    KERNEL_DIRECTORIES,
    SHARED_MEMORY_DIRECTORY,
    TREE_NAME,
    Operation,
)

LISTENER_MARKER = "listener"  # beside the tree, if a seccomp listener copies up for native code
_LOWER_PREFIX = "/./."  # precedes the real path in a lower link, and changes nothing about it
_KERNEL_PREFIXES = tuple(f"{directory}/" for directory in KERNEL_DIRECTORIES)
_SHARED_MEMORY_PREFIX = f"{SHARED_MEMORY_DIRECTORY}/"
_MAX_SYMLINK_DEPTH = 40
# Limits on the project files that are copied in advance.
_MAX_FILE_BYTES, _MAX_TOTAL_BYTES = 16 << 20, 128 << 20
_MAX_DIRECTORY_ENTRIES, _MAX_TOTAL_ENTRIES = 1000, 4000
_ABSOLUTE_PATH = re.compile(r"""(?<![^\s=,'"<>])/[^/\s,'"<>;|&][^\s,'"<>;|&]*""")


def is_lower_link_target(link_target: str | None) -> bool:
    return link_target is not None and link_target.startswith(_LOWER_PREFIX + "/")


def _read_link(path: str) -> str | None:
    try:
        return readlink(path)
    except OSError:
        return None


class SymlinkTree:
    """A *real path* is absolute and outside the tree. `top + real_path` is its private path."""

    def __init__(self, directory: str, writable: Sequence[str]) -> None:
        self._directory = directory
        self.top = f"{directory}/{TREE_NAME}"
        self._real_prefixes = tuple(
            f"{path.rstrip('/')}/" for path in (os.path.dirname(directory), *writable)
        )

    def is_redirected(self, real_path: str) -> bool:
        """Runs for each component of each path that the script uses, so it must be fast."""
        path = real_path + "/"
        if path.startswith(_KERNEL_PREFIXES) and not (
            path == "/dev/" or path.startswith(_SHARED_MEMORY_PREFIX)
        ):
            return False
        return not path.startswith(self._real_prefixes)

    def get_real_path(self, path: str) -> str:
        is_private = f"{path}/".startswith(f"{self.top}/")
        return (path.removeprefix(self.top) if is_private else strip_symlink_trees(path)) or "/"

    def resolve(self, path: str, follows_symlink: bool = True) -> tuple[str, bool]:
        """The real path that an absolute path leads to in the tree, and whether it is unchanged."""
        pending = self.get_real_path(path).split("/")[::-1]
        current, is_lower, is_unchanged, depth = "", False, True, 0
        while pending:
            name = pending.pop()
            if name == "..":
                current, is_lower, is_unchanged = current.rpartition("/")[0], False, False
            if name in ("", ".", ".."):
                continue
            candidate = f"{current}/{name}"
            if not self.is_redirected(candidate):
                return "/".join([candidate, *pending[::-1]]), is_unchanged
            if not is_lower and not access(current or "/", os.R_OK):
                self._link_unlisted_entry(candidate)
            target = _read_link(self.top + candidate)
            is_followed = follows_symlink or any(pending)
            if target is None or is_lower_link_target(target) or not is_followed:
                current, is_lower = candidate, is_lower or target == _LOWER_PREFIX + candidate
            elif (depth := depth + 1) > _MAX_SYMLINK_DEPTH:
                return candidate, False
            else:
                if target.startswith("/"):
                    current, target = "", self.get_real_path(target)
                pending += target.split("/")[::-1]
                is_lower = is_unchanged = False
        return current or "/", is_lower and is_unchanged

    def translate_paths(self, text: str) -> str:
        """Point the absolute paths in a command's argument into the tree."""

        def translate(match: re.Match[str]) -> str:
            path = match[0]
            is_path = os.path.isdir("/" + path.split("/")[1]) and not is_within(path, ["/dev"])
            is_program = os.path.isfile(path) and os.access(path, os.X_OK) and path[-3:] != ".py"
            is_data = is_path and not (is_program or _is_socket(path))
            return self.top + path if is_data and self.is_redirected(path) else path

        return _ABSOLUTE_PATH.sub(translate, text)

    def build(self, project_directories: Sequence[str]) -> None:
        """Copy the project's small files, so that other programs see no links there."""
        os.symlink(_LOWER_PREFIX + "/", self.top)
        self._replace_lower_link(self.top)
        pending = deque(filter(self.is_redirected, dict.fromkeys(project_directories)))
        for directory in pending:
            self.copy_up(directory, Operation.ENTER)
        entry_budget, byte_budget = _MAX_TOTAL_ENTRIES, _MAX_TOTAL_BYTES
        while pending:
            directory = pending.popleft()
            for name in sorted(os.listdir(self.top + directory)):
                path = os.path.join(directory, name)
                if not (self.is_redirected(path) and _read_link(self.top + path)):
                    continue
                entry_count, byte_count = _get_copy_cost(path)
                if entry_count <= entry_budget and byte_count <= byte_budget:
                    entry_budget, byte_budget = entry_budget - entry_count, byte_budget - byte_count
                    self._replace_lower_link(self.top + path)
                    if os.path.isdir(path) and not directory.endswith("/.git"):
                        pending.append(path)

    def copy_up(self, real_path: str, operation: Operation) -> None:
        """Make the private path of a resolved `real_path` safe for `operation`."""
        # A rename must see a directory there, and not a link that it could replace.
        is_replaced_directory = operation is Operation.REPLACE and os.path.isdir(
            self.top + real_path
        )
        if not (operation.follows_symlink or is_replaced_directory):
            real_path, operation = os.path.dirname(real_path), Operation.ENTER
        paths = [str(path) for path in reversed((Path(real_path), *Path(real_path).parents))][1:]
        links = [self.top + path for path in paths if self.is_redirected(path)]
        if any(is_lower_link_target(_read_link(link)) for link in links):
            with FileIO(f"{self._directory}/lock", "a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                for link in links:
                    self._replace_lower_link(link, operation is not Operation.OVERWRITE)

    def _replace_lower_link(self, link: str, keeps_content: bool = True) -> None:
        if not is_lower_link_target(target := _read_link(link)):
            return
        source = str(target).removeprefix(_LOWER_PREFIX)
        # Built under another name, so that no process reads a partial copy.
        temporary_path = f"{link.rpartition('/')[0]}/.jaxcheck-copy"
        if os.path.isdir(source):
            os.mkdir(temporary_path)
            with suppress(PermissionError):
                for name in os.listdir(source):
                    child = os.path.join(source, name)
                    os.symlink(_get_link_target(child), f"{temporary_path}/{name}")
            os.unlink(link)
        elif not os.path.isfile(source):
            return
        elif keeps_content:
            shutil.copy2(source, temporary_path)
        else:
            Path(temporary_path).touch()
            shutil.copymode(source, temporary_path)
        os.replace(temporary_path, link)

    def _link_unlisted_entry(self, real_path: str) -> None:
        """A directory without read permission was copied up with no entries."""
        if access(real_path, os.F_OK) and not access(self.top + real_path, os.F_OK):
            with suppress(OSError):
                os.symlink(_get_link_target(real_path), self.top + real_path)


def _is_socket(path: str) -> bool:
    return os.path.exists(path) and Path(path).is_socket()


def _get_link_target(real_path: str) -> str:
    """A user's own symlink stays one, and must not lead out of the tree."""
    if (target := _read_link(real_path)) is None:
        return _LOWER_PREFIX + real_path
    return os.path.relpath(target, os.path.dirname(real_path)) if target[0] == "/" else target


def _get_copy_cost(path: str) -> tuple[int, int]:
    """The entries and bytes that copying up `path`, one level deep, adds to the tree."""
    over_budget = _MAX_TOTAL_ENTRIES + 1, 0
    if os.path.islink(path) or not os.access(path, os.R_OK):
        return over_budget
    if os.path.isdir(path):
        if os.path.lexists(f"{path}/pyvenv.cfg"):
            return over_budget
        with os.scandir(path) as entries:
            entry_count = sum(1 for _ in islice(entries, _MAX_DIRECTORY_ENTRIES + 1))
        return over_budget if entry_count > _MAX_DIRECTORY_ENTRIES else (entry_count, 0)
    byte_count = os.stat(path).st_size
    return over_budget if byte_count > _MAX_FILE_BYTES else (0, byte_count)
