"""Make the lower links of a symlink tree look, and behave, like the files that they lead to."""

import os
import re
import stat
from collections.abc import Callable
from posix import readlink
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.nondeterminism.directory_order import ScandirIterator
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.sandbox.base import Operation
from jaxcheck_runtime.sandbox.symlink_tree import LISTENER_MARKER, SymlinkTree, is_lower_link_target

_RedirectPath = Callable[[str, Operation], str | None]


class _DirEntry:
    """An `os.DirEntry`, which cannot be subclassed. `os.walk` would not enter a link."""

    def __init__(self, entry: os.DirEntry[Any], path: Any, is_lower_link: bool) -> None:
        self._entry, self._is_lower_link = entry, is_lower_link
        self.name, self.path = entry.name, path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def __fspath__(self) -> Any:
        return self.path

    def is_symlink(self) -> bool:
        return not self._is_lower_link and self._entry.is_symlink()

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_dir(follow_symlinks=follow_symlinks or self._is_lower_link)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_file(follow_symlinks=follow_symlinks or self._is_lower_link)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self._entry.stat(follow_symlinks=follow_symlinks or self._is_lower_link)


def install(
    tree: SymlinkTree, redirect_path: _RedirectPath, is_suspended: Callable[[], bool]
) -> None:
    _mask_lower_links(redirect_path, is_suspended)
    _translate_commands(tree, redirect_path)

    @after_import("multiprocessing.connection")
    def _(module: ModuleType) -> None:
        @wrap_attribute(module, "arbitrary_address")
        def create_address(original: Function, family: str) -> Any:
            """A path in the tree can exceed the length limit of a socket's address."""
            short_path = f"{os.path.dirname(tree.top)}/{os.getpid()}-{next(module._mmap_counter)}"
            return short_path if family == "AF_UNIX" else original(family)


def _mask_lower_links(redirect_path: _RedirectPath, is_suspended: Callable[[], bool]) -> None:
    @wrap_attribute(os, "stat", "lstat")
    def stat_through_link(original: Function, path: Any, **kwargs: Any) -> Any:
        status = original(path, **kwargs)
        if not stat.S_ISLNK(status.st_mode) or is_suspended():
            return status
        dir_fd = kwargs.get("dir_fd")
        target = os.fsdecode(os.readlink(path, dir_fd=dir_fd))
        return os.stat(path, dir_fd=dir_fd) if is_lower_link_target(target) else status

    @wrap_attribute(os, "scandir")
    def scan_directory(original: Function, path: Any = ".") -> Any:
        if is_suspended():
            return original(path)
        dir_fd = path if isinstance(path, int) else None
        private_path: Any = None
        if dir_fd is None and path is not None:
            private_path = redirect_path(os.fsdecode(path), Operation.READ)
        if private_path and isinstance(os.fspath(path), bytes):
            private_path = os.fsencode(private_path)

        def mask_entry(entry: os.DirEntry[Any]) -> Any:
            target = (
                os.fsdecode(readlink(entry.path, dir_fd=dir_fd)) if entry.is_symlink() else None
            )
            is_lower_link = is_lower_link_target(target)
            entry_path = os.path.join(path, entry.name) if private_path else entry.path
            return (
                _DirEntry(entry, entry_path, is_lower_link)
                if private_path or is_lower_link
                else entry
            )

        with original(private_path or path) as entries:
            return ScandirIterator([mask_entry(entry) for entry in entries])


def _translate_commands(tree: SymlinkTree, redirect_path: _RedirectPath) -> None:
    """Another program gets the private paths of the files that its command names."""
    has_listener = os.path.exists(f"{os.path.dirname(tree.top)}/{LISTENER_MARKER}")

    def translate_argument(argument: Any) -> Any:
        if not call_stack.find_caller_location(through_standard_library=True):
            return argument
        text = tree.translate_paths(os.fsdecode(argument))
        if not has_listener:  # which would copy a file up only when it is written
            for name in {text, *re.split(r"""[\s<>=;|&'"]+""", text)}:
                if os.path.isfile(name) and not os.access(name, os.X_OK):
                    redirect_path(name, Operation.EDIT)
        return text

    wrap_attribute(os, "system")(lambda original, command: original(translate_argument(command)))

    @after_import("subprocess")
    def _(subprocess: ModuleType) -> None:
        @wrap_attribute(subprocess.Popen, "__init__")
        def start(original: Function, self: object, args: Any, *rest: Any, **kwargs: Any) -> None:
            if isinstance(args, str | bytes | os.PathLike):
                args = translate_argument(args)
            else:
                program, *arguments = args
                args = [program, *map(translate_argument, arguments)]
            if kwargs.get("cwd"):
                cwd = kwargs["cwd"]
                kwargs["cwd"] = redirect_path(os.fsdecode(cwd), Operation.ENTER) or cwd
            original(self, args, *rest, **kwargs)
