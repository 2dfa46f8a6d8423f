"""The interface of a sandbox backend.

A sandbox keeps all of a run's changes in the run's directory. Its content there does not depend
on that directory's path, so a copy of it can be the starting point of another run.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

KERNEL_DIRECTORIES = ("/dev", "/proc", "/sys")
SHARED_MEMORY_DIRECTORY = "/dev/shm"
# The entries of a run's directory that hold its changes.
LAYERS_NAME, TREE_NAME = FILES_NAMES = "layers", "view"


class Operation(Enum):
    """What a call does to one of its paths."""

    READ = auto()
    ENTER = auto()  # makes it the working directory
    EDIT = auto()  # changes the content of an existing file
    SET_METADATA = auto()
    WRITE = auto()  # edits or creates
    OVERWRITE = auto()  # truncates or creates
    CREATE = auto()  # fails if it exists
    UNLINK = auto()
    REMOVE_DIRECTORY = auto()
    REPLACE = auto()  # the destination of a rename

    @property
    def follows_symlink(self) -> bool:
        return self not in (Operation.CREATE, Operation.UNLINK, Operation.REPLACE)

    @property
    def may_create(self) -> bool:
        return self in (Operation.WRITE, Operation.OVERWRITE, Operation.CREATE, Operation.REPLACE)

    @classmethod
    def from_open_flags(cls, flags: int) -> "Operation":
        if flags & os.O_CREAT:
            if flags & os.O_EXCL:
                return cls.CREATE
            return cls.OVERWRITE if flags & os.O_TRUNC else cls.WRITE
        return cls.EDIT if flags & (os.O_WRONLY | os.O_RDWR | os.O_TRUNC) else cls.READ


class Launch(NamedTuple):
    command: Sequence[str]
    environment: dict[str, str]
    cwd: str
    private_files: dict[str, str]  # by path; created if the sandbox can show them to native code


class Sandbox(ABC):
    """All methods run in the supervisor, except `enter` and those that follow it."""

    def __init__(self, directory: str, roots: Sequence[str], writable: Sequence[str]) -> None:
        """Writes below `writable` are not redirected."""
        self.directory, self.roots, self.writable = directory, roots, writable
        self.blocked_writes: set[str] = set()

    @abstractmethod
    def prepare(self, launch: Launch) -> Launch:
        """Create the sandbox's files, and return `launch` as it must be run among them."""

    @abstractmethod
    def enter(self) -> None:
        """Confine the calling process."""

    @abstractmethod
    def install_listener(self) -> int | None:
        """After `enter`, return the calling process's seccomp listener, if it needs one."""

    @abstractmethod
    def allow_operation(self, path: str, operation: Operation) -> bool:
        """Decide on a system call that the listener has suspended."""

    @abstractmethod
    def get_private_path(self, path: str) -> str | None:
        """Where the files that the run created below the real directory `path` are stored."""

    @abstractmethod
    def prepare_replacement(self, path: str) -> str | None:
        """After `enter`, where `path` can be replaced for this run alone, if anywhere."""

    def replace_files(self, sources: Mapping[str, str | None]) -> None:
        """Give each path a copy of its source, or remove it if that is None."""
        import shutil

        for path, source in sorted(sources.items(), key=lambda item: item[1] is not None):
            if (private_path := self.prepare_replacement(path)) is None:
                raise OSError(f"{path} cannot be replaced, since writes to it are real")
            if os.path.isdir(private_path) and not os.path.islink(private_path):
                shutil.rmtree(private_path)
            elif os.path.lexists(private_path):
                os.unlink(private_path)
            if source:
                os.makedirs(os.path.dirname(private_path), exist_ok=True)
                shutil.copy(source, private_path, follow_symlinks=False)
                # Bytecode is taken as valid for any source of its size and second of change.
                future_time = time.time() + 2
                os.utime(private_path, (future_time, future_time), follow_symlinks=False)

    def clean_up(self) -> None:  # noqa: B027
        """Remove what the run left outside `directory`."""

    def block_operation(self, path: str, operation: Operation) -> None:
        """Record a write that cannot be redirected, unless it fails under plain `python` too."""
        if would_succeed(path, operation) and "__pycache__" not in path.split("/"):
            self.blocked_writes.add(path)


def resolve_path(path: str, operation: Operation) -> str:
    parent, name = os.path.split(path.rstrip("/") or "/")
    if operation.follows_symlink or name in (".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), name)


def fails_by_itself(path: str, operation: Operation) -> bool:
    """Whether the call fails with EEXIST or ENOENT, and so changes nothing."""
    if os.path.lexists(path):
        return operation is Operation.CREATE
    return not (operation.may_create and os.path.isdir(os.path.dirname(path)))


def would_succeed(path: str, operation: Operation) -> bool:
    changes_file = operation.follows_symlink and os.path.exists(path)
    is_permitted = os.access(path if changes_file else os.path.dirname(path), os.W_OK)
    return is_permitted and not fails_by_itself(path, operation)
