"""The symlink tree, with Landlock blocking every write outside it.

Landlock does not cover metadata, nor truncation before Linux 6.2, nor can it tell a new file in
/dev/shm from an old one. The seccomp listener does.
"""

import ctypes
import os
import shutil
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from jaxcheck_runtime.paths import is_within
from jaxcheck_runtime.sandbox import seccomp
from jaxcheck_runtime.sandbox.base import (
    KERNEL_DIRECTORIES,
    SHARED_MEMORY_DIRECTORY,
    Operation,
    fails_by_itself,
    resolve_path,
)
from jaxcheck_runtime.sandbox.symlink_tree import LISTENER_MARKER
from jaxcheck_runtime.sandbox.tree_sandbox import TreeSandbox


def restrict_writes(writable_directories: Iterable[str]) -> None:
    """Allow this process to write only to devices, to /dev/shm and in `writable_directories`."""
    try:
        from landlock import FSAccess, Ruleset
    except ImportError:
        raise OSError("the `landlock` package is not installed") from None
    ctypes.set_errno(0)  # the binding takes any errno for a failure
    unrestricted = FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR | FSAccess.IOCTL_DEV
    ruleset = Ruleset(FSAccess.all() & ~unrestricted)
    ruleset.allow(*filter(os.path.isdir, (*writable_directories, SHARED_MEMORY_DIRECTORY)))
    file_rights = FSAccess.all_file() & ~unrestricted
    ruleset.allow(*filter(os.path.isdir, KERNEL_DIRECTORIES), rules=file_rights)
    ruleset.apply()


class LandlockSandbox(TreeSandbox):
    def __init__(self, directory: str, roots: Sequence[str], writable: Sequence[str]) -> None:
        super().__init__(directory, roots, writable)
        self._shared_memory_paths: set[str] = set()  # those that the run created

    def enter(self) -> None:
        restrict_writes([self.directory, *self.writable])

    def install_listener(self) -> int | None:
        Path(self.directory, LISTENER_MARKER).touch()
        return seccomp.install_listener()

    def allow_operation(self, path: str, operation: Operation) -> bool:
        if is_within(os.path.normpath(path), [self.tree.top]) and operation is not Operation.READ:
            real_path = self.tree.resolve(path, operation.follows_symlink)[0]
            with suppress(PermissionError):
                self.tree.copy_up(real_path, operation)
        path = resolve_path(path, operation)
        if operation is Operation.ENTER or is_within(path, [self.directory, *self.writable]):
            return True
        if fails_by_itself(path, operation) or is_within(path, self._shared_memory_paths):
            return True
        if is_within(path, [SHARED_MEMORY_DIRECTORY]):
            if not os.path.lexists(path):
                self._shared_memory_paths.add(path)
                return True
        elif is_within(path, ("/proc", "/sys")) or _is_stream_write(path, operation):
            return True
        self.block_operation(path, operation)
        return False

    def clean_up(self) -> None:
        for path in self._shared_memory_paths:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                os.unlink(path)


def _is_stream_write(path: str, operation: Operation) -> bool:
    is_write = operation in (Operation.EDIT, Operation.WRITE, Operation.OVERWRITE)
    with suppress(OSError):
        return is_write and stat.S_ISCHR(os.stat(path).st_mode)
    return False
