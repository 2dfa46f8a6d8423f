"""Redirect Python's file operations into the symlink tree, and record writes that are real."""

import builtins
import errno
import fcntl
import io
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from posix import readlink
from typing import Any, NamedTuple

from jaxcheck_runtime.paths import is_within
from jaxcheck_runtime.probe.import_hooks import hook_function
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.sandbox.base import Operation, resolve_path
from jaxcheck_runtime.sandbox.symlink_tree import SymlinkTree


class _PathParameter(NamedTuple):
    position: int
    keyword: str
    operation: Operation | Callable[..., Operation]  # or a function of the call's arguments
    descriptor_keyword: str = ""


def _get_open_operation(
    _: object = None, mode: object = "r", *args: object, **kwargs: object
) -> Operation:
    if kwargs.get("opener"):
        return Operation.READ  # an opener calls `os.open`
    operations = {
        "w": Operation.OVERWRITE,
        "x": Operation.CREATE,
        "a": Operation.WRITE,
        "+": Operation.EDIT,
    }
    return next(
        (operations[letter] for letter in operations if letter in str(mode)), Operation.READ
    )


def _get_os_open_operation(
    path: object = None, flags: int = 0, *_: object, **__: object
) -> Operation:
    return Operation.from_open_flags(flags)


def _get_method_operation(_: object, *args: object, **kwargs: object) -> Operation:
    return _get_open_operation(*args, **kwargs)


_OS_OPERATIONS = {
    Operation.READ: ("stat", "lstat", "access", "listdir", "readlink", "statvfs"),
    Operation.ENTER: ("chdir",),
    Operation.EDIT: ("truncate",),
    Operation.SET_METADATA: ("chmod", "chown", "utime"),
    Operation.CREATE: ("mkdir", "mkfifo"),
    Operation.UNLINK: ("remove", "unlink"),
    Operation.REMOVE_DIRECTORY: ("rmdir",),
}
_RENAME_PARAMETERS = [
    _PathParameter(0, "src", Operation.UNLINK, "src_dir_fd"),
    _PathParameter(1, "dst", Operation.REPLACE, "dst_dir_fd"),
]
_OS_FUNCTIONS = {
    **{
        name: [_PathParameter(0, "path", operation, "dir_fd")]
        for operation, names in _OS_OPERATIONS.items()
        for name in names
    },
    **dict.fromkeys(("rename", "replace"), _RENAME_PARAMETERS),
    "open": [_PathParameter(0, "path", _get_os_open_operation, "dir_fd")],
    "symlink": [_PathParameter(1, "dst", Operation.CREATE, "dir_fd")],
    "link": [
        _PathParameter(0, "src", Operation.SET_METADATA, "src_dir_fd"),
        _PathParameter(1, "dst", Operation.CREATE, "dst_dir_fd"),
    ],
}
_XATTR_OPERATIONS = {
    "getxattr": Operation.READ,
    "listxattr": Operation.READ,
    "setxattr": Operation.SET_METADATA,
    "removexattr": Operation.SET_METADATA,
}
# Functions that open a file in native code, where a write by an absolute path would be blocked.
_NATIVE_FUNCTIONS = [
    (
        "torch.serialization",
        "_open_zipfile_writer_file.__init__",
        _PathParameter(1, "name", Operation.OVERWRITE),
    ),
    ("torch.jit", "save", _PathParameter(1, "f", Operation.OVERWRITE)),
    ("torch.jit", "load", _PathParameter(0, "f", Operation.READ)),
    ("torch.jit", "RecursiveScriptModule.save", _PathParameter(1, "f", Operation.OVERWRITE)),
    ("safetensors", "serialize_file", _PathParameter(1, "filename", Operation.OVERWRITE)),
    ("safetensors.torch", "load_file", _PathParameter(0, "filename", Operation.READ)),
    ("sqlite3", "connect", _PathParameter(0, "database", Operation.WRITE)),
    ("sqlite3.dbapi2", "connect", _PathParameter(0, "database", Operation.WRITE)),
    ("lmdb", "open", _PathParameter(0, "path", Operation.ENTER)),
    ("pandas.io.parquet", "to_parquet", _PathParameter(1, "path", Operation.OVERWRITE)),
    ("pandas.io.parquet", "read_parquet", _PathParameter(0, "path", Operation.READ)),
    ("h5py", "File.__init__", _PathParameter(1, "name", _get_method_operation)),
    ("pyarrow.parquet", "ParquetWriter.__init__", _PathParameter(1, "where", Operation.OVERWRITE)),
]


def install(recorder: Recorder) -> None:
    wrap_attribute(os, "rename", "replace")(_rename_across_mounts)
    redirector = _Redirector(recorder)
    if not (redirector.has_tree or recorder.run_config.writable):
        return
    for name, parameters in _OS_FUNCTIONS.items():
        wrap_attribute(os, name)(redirector.create_hook(name, parameters))
    for name, operation in _XATTR_OPERATIONS.items() if sys.platform == "linux" else ():
        parameter = _PathParameter(0, "path", operation)
        wrap_attribute(os, name)(redirector.create_hook(name, [parameter]))
    parameter = _PathParameter(0, "file", _get_open_operation)
    wrap_attribute(io, "open")(redirector.create_hook("open", [parameter]))
    builtins.open = io.open
    for module_name, attribute, parameter in _NATIVE_FUNCTIONS:
        hook_function(module_name, attribute, redirector.create_hook(attribute, [parameter]))
    if redirector.has_tree:
        from jaxcheck_runtime.probe.filesystem import module_loading, symlink_masking

        symlink_masking.install(redirector.tree, redirector.redirect_path, redirector.is_suspended)
        if recorder.run_config.replaced_paths:
            module_loading.install(recorder.run_config.replaced_paths)


def _rename_across_mounts(original: Function, src: Any, dst: Any, **kwargs: Any) -> None:
    """A sandbox can have a mount boundary where the real file system has none."""
    try:
        original(src, dst, **kwargs)
    except OSError as error:
        if error.errno != errno.EXDEV or kwargs:
            raise
        import shutil

        if os.path.isdir(src) and not os.path.islink(src):
            with suppress(FileNotFoundError):
                os.rmdir(dst)
            shutil.copytree(src, dst, symlinks=True)
            shutil.rmtree(src)
        else:
            with suppress(FileNotFoundError):
                os.unlink(dst)
            shutil.copy2(src, dst, follow_symlinks=False)
            os.unlink(src)


class _Redirector:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._writable = recorder, recorder.run_config.writable
        self.tree = SymlinkTree(os.path.dirname(recorder.run_config.directory), self._writable)
        self.has_tree = os.path.exists(self.tree.top)
        self._thread_state = threading.local()

    def is_suspended(self) -> bool:
        """True while this thread examines or changes the tree itself."""
        return getattr(self._thread_state, "is_suspended", False)

    def create_hook(self, name: str, parameters: list[_PathParameter]) -> Function:
        def call_redirected(original: Function, /, *args: Any, **kwargs: Any) -> Any:
            arguments = list(args)
            for position, keyword, operation, descriptor_keyword in parameters:
                path = args[position] if position < len(args) else kwargs.get(keyword)
                if not isinstance(path, str | bytes | os.PathLike) or self.is_suspended():
                    continue
                if not isinstance(operation, Operation):
                    operation = operation(*args, **kwargs)
                full_path = _join_descriptor(kwargs.get(descriptor_keyword), os.fsdecode(path))
                follows = name not in ("lstat", "readlink") and kwargs.get("follow_symlinks", True)
                if (private_path := self.redirect_path(full_path, operation, follows)) is None:
                    continue
                kwargs.pop(descriptor_keyword, None)
                path = os.fsencode(private_path) if isinstance(path, bytes) else private_path
                if position < len(args):
                    arguments[position] = path
                else:
                    kwargs[keyword] = path
            return original(*arguments, **kwargs)

        return call_redirected

    def redirect_path(self, path: str, operation: Operation, follows: bool = True) -> str | None:
        """Prepare `path` for `operation`, and return the path to use instead, if any."""
        is_read = operation is Operation.READ
        is_special = not path or path.startswith((":memory:", "file:")) or "\0" in path
        if is_special or (is_read and not self.has_tree):
            return None
        self._thread_state.is_suspended = True
        try:
            if not self.has_tree:
                self._record_real_write(resolve_path(path, operation), operation)
                return None
            full_path = os.path.join(os.getcwd(), path) if path[0] != "/" else path
            follows = follows and operation.follows_symlink
            real_path, is_unchanged = self.tree.resolve(full_path, follows)
            if is_read and is_unchanged:
                return None
            if not self.tree.is_redirected(real_path):
                self._record_real_write(real_path, operation)
                return None if real_path == path else real_path
            if not is_read:
                # Python code does not see lower links, so it must not unlink one to a directory.
                is_unlink = operation is Operation.UNLINK
                self.tree.copy_up(real_path, Operation.REPLACE if is_unlink else operation)
            private_path = self.tree.top + real_path
            return None if private_path == full_path else private_path
        finally:
            self._thread_state.is_suspended = False

    def _record_real_write(self, path: str, operation: Operation) -> None:
        is_write = operation not in (Operation.READ, Operation.ENTER)
        fails = operation is Operation.CREATE and os.path.lexists(path)
        if is_write and not fails and is_within(path, self._writable):
            self._recorder.emit_event_once("outside-write", path)


def _join_descriptor(descriptor: int | None, path: str) -> str:
    if descriptor is None:
        return path
    if sys.platform == "darwin":
        directory = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")
        return os.path.join(os.fsdecode(directory), path)
    return os.path.join(readlink(f"/proc/self/fd/{descriptor}"), path)
