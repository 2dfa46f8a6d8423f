"""Distinguish the user's code from libraries, and find the line that is running."""

import functools
import linecache
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType

from jaxcheck_runtime.paths import is_within, strip_symlink_trees
from jaxcheck_runtime.protocol.source_location import SourceLocation

_PACKAGE_DIRECTORIES = (str(Path(__file__).parent),)

_INSTALL_DIRECTORIES = ("/site-packages/", "/dist-packages/")
_GENERATED_CODE_MARKERS = ("/torchinductor_", "/__autograph_")

installed_user_packages: list[str] = []
stdlib_directories = [str(Path(os.__file__).parent)]  # the controller adds the script's


@functools.cache
def is_library(path: str) -> bool:
    if any(
        f"{directory}{name}/" in path
        for directory in _INSTALL_DIRECTORIES
        for name in installed_user_packages
    ):
        return False
    is_marked = any(part in path for part in _INSTALL_DIRECTORIES + _GENERATED_CODE_MARKERS)
    is_launcher = Path(path).parent == Path(sys.executable).parent
    return is_marked or is_launcher or is_stdlib_or_jaxcheck(path)


@functools.cache
def is_stdlib_or_jaxcheck(path: str) -> bool:
    """Calls made by this code are attributed to its caller."""
    is_standard = is_within(path, stdlib_directories) and not any(
        part in path for part in _INSTALL_DIRECTORIES
    )
    return is_standard or path.startswith("<") or is_jaxcheck_file(path)


@functools.cache
def is_jaxcheck_file(path: str) -> bool:
    return is_within(path, _PACKAGE_DIRECTORIES) or path.endswith("/jaxcheck/__init__.py")


def is_user_module(module: object) -> bool:
    if not issubclass(type(module), ModuleType):
        return False
    path = vars(module).get("__file__")  # which a notebook or a REPL lacks
    return not is_library(path) if isinstance(path, str) else module is sys.modules["__main__"]


def get_module_name(cls: type) -> str:
    return str(getattr(cls, "__module__", ""))  # which an extension's type may lack


def is_user_class(cls: type) -> bool:
    return is_user_module(sys.modules.get(get_module_name(cls)))


def iter_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def iter_user_frames() -> Iterator[FrameType]:
    return (frame for frame in iter_frames() if not is_library(frame.f_code.co_filename))


def get_frame_location(frame: FrameType) -> SourceLocation:
    return SourceLocation(get_real_path(frame.f_code.co_filename), frame.f_lineno or 0)


@functools.cache
def get_real_path(path: str) -> str:
    """Each run has its own symlink tree, but a file must have one path in all of them."""
    return strip_symlink_trees(os.path.abspath(path))  # noqa: PTH100


def find_user_location() -> SourceLocation | None:
    """The innermost user frame's line, or None while a library is being imported."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_library(frame.f_code.co_filename):
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back
    return get_frame_location(frame) if frame else None


def find_caller_location(through_standard_library: bool = False) -> SourceLocation | None:
    """The user's line, if no library frame lies between it and the probe."""
    is_skipped = is_stdlib_or_jaxcheck if through_standard_library else is_jaxcheck_file
    frame: FrameType | None = sys._getframe(1)
    while frame and is_skipped(frame.f_code.co_filename):
        frame = frame.f_back
    return get_frame_location(frame) if frame and not is_library(frame.f_code.co_filename) else None


def find_raising_location(error: BaseException) -> SourceLocation | None:
    """The innermost user line in the exception's traceback."""
    location, entry = None, error.__traceback__
    while entry:
        if not is_library(path := entry.tb_frame.f_code.co_filename):
            location = SourceLocation(get_real_path(path), entry.tb_lineno)
        entry = entry.tb_next
    return location


def get_source_line(location: SourceLocation) -> str:
    return linecache.getline(*location).strip()


def format_path(path: str) -> str:
    return os.path.relpath(path)


def format_location(location: SourceLocation) -> str:
    cell, line = find_cell(location)
    return f"{format_path(location.path)}:{f'cell {cell}:' if cell else ''}{line}"


def find_cell(location: SourceLocation) -> tuple[int | None, int]:
    """In a notebook, the cell and the line within it."""
    if not location.path.endswith(".ipynb"):
        return None, location.line
    from jaxcheck_runtime.protocol.notebook import find_cell_and_line, parse_notebook

    return find_cell_and_line(parse_notebook(Path(location.path).read_bytes()), location.line)


def get_location_fields(
    location: SourceLocation | None,
) -> tuple[str | None, int | None, str | None, int | None]:
    """A report's path, line, code and cell."""
    if location is None:
        return None, None, None, None
    cell, line = find_cell(location)
    return format_path(location.path), line, get_source_line(location) or None, cell


def format_short_location(location: SourceLocation) -> str:
    return f"{Path(location.path).name}:{location.line}"
