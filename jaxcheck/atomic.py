"""Write a user-visible file without losing its metadata or, on an error, its previous content."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def check_replaceable(path: Path, is_expected_kind: Callable[[Path], bool] | None = None) -> None:
    """Raise OSError unless `path` is absent, empty, or a writable file of the expected kind."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "the file is read-only")
    if status.st_size and is_expected_kind and not is_expected_kind(path):
        raise FileExistsError(errno.EEXIST, "it exists, and this option did not write it")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` by a rename, or in place where a rename would lose links or metadata."""
    check_replaceable(path)
    target = Path(os.path.realpath(path))  # a symlink stays a symlink
    temporary_path = target.with_name(f".jaxcheck-{os.urandom(8).hex()}")
    exists, is_only_copy = target.exists(), False
    try:
        temporary_path.touch(0o600 if exists else 0o666, exist_ok=False)
        with temporary_path.open("wb") as file:
            can_rename = not exists or _copy_metadata(target, temporary_path)
            # An in-place write is not atomic, so a crash must leave a backup.
            _write_and_sync(file, content if can_rename else target.read_bytes())
        if can_rename:
            temporary_path.replace(target)
        else:
            try:
                _overwrite_in_place(target, content)
            except OSError as error:
                if is_only_copy := target.read_bytes() != temporary_path.read_bytes():
                    error.strerror = f"{error.strerror}; its content is kept in {temporary_path}"
                raise
    finally:
        if not is_only_copy:
            temporary_path.unlink(missing_ok=True)


def _copy_metadata(source: Path, destination: Path) -> bool:
    """Return whether `destination` can now replace `source` with no loss."""
    status = source.stat()
    # Python reads extended attributes, which hold the ACL, on Linux only.
    if status.st_nlink > 1 or not hasattr(os, "listxattr"):
        return False
    try:
        os.chown(destination, status.st_uid, status.st_gid)
        for name in set(os.listxattr(destination)) - set(os.listxattr(source)):
            os.removexattr(destination, name)  # inherited from the directory's default ACL
        for name in os.listxattr(source):
            os.setxattr(destination, name, os.getxattr(source, name))
        destination.chmod(stat.S_IMODE(status.st_mode))
    except OSError:
        return False
    return True


def _overwrite_in_place(path: Path, content: bytes) -> None:
    previous_content = path.read_bytes()
    try:
        with path.open("r+b") as file:
            _write_and_sync(file, content)
    except BaseException:
        with suppress(OSError), path.open("r+b") as file:
            _write_and_sync(file, previous_content)
        raise


def _write_and_sync(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())
