"""A process that reads a directory's path from standard input, and removes it at end of input."""

import os
import shutil
import signal
import stat
import sys
from contextlib import suppress
from importlib.util import cache_from_source


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP, signal.SIGINT})
    with suppress(OSError):
        _compile_probe()
    if path := sys.stdin.buffer.read():
        remove_tree(os.fsdecode(path))


def _compile_probe() -> None:
    """A sandboxed run cannot cache bytecode, so it would compile the probe each time."""
    package_directory = os.path.dirname(os.path.dirname(__file__))
    if not os.access(package_directory, os.W_OK) or "/site-packages/" in package_directory:
        return  # an installer has compiled it, or nothing can
    for parent, _, names in os.walk(package_directory):
        for path in (f"{parent}/{name}" for name in names if name.endswith(".py")):
            cached_path = cache_from_source(path)
            if not os.path.exists(cached_path) or os.path.getmtime(cached_path) < os.path.getmtime(
                path
            ):
                import py_compile

                py_compile.compile(path, quiet=2)


def remove_tree(path: str) -> None:
    """Remove read-only directories too, and follow no symlink."""
    shutil.rmtree(path, ignore_errors=True)
    for parent, names, _ in os.walk(path):
        for directory in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(directory):
                    os.chmod(directory, stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
