"""The Python interpreter that runs the script, which need not be jaxcheck's own."""

import functools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from typing import NamedTuple

from jaxcheck_runtime import call_stack

MIN_VERSION = (3, 10)
_TIMEOUT_SECONDS = 60
_TOOL_MARKERS = ("pipx_metadata.json", "uv-receipt.toml")
# Even Python 2 must be able to answer, so that it can be refused by its version.
_QUERY = (
    "import sys; del sys.path[0]; import json, os, sysconfig; print(''); print(json.dumps(["
    "list(sys.version_info[:2]), sys.executable, sys.path, sysconfig.get_path('purelib'), "
    "os.path.dirname(os.__file__)]))"
)


class Interpreter(NamedTuple):
    path: str
    import_paths: tuple[str, ...]
    site_directory: str

    @property
    def is_own(self) -> bool:
        return self.path == sys.executable

    def read_package_versions(self) -> dict[str, str]:
        from importlib.metadata import distributions

        packages = reversed(list(distributions(path=list(self.import_paths))))
        named = ((package.name, package) for package in packages)
        return {name.lower().replace("_", "-"): package.version for name, package in named if name}


def get_own_interpreter() -> Interpreter:
    return Interpreter(sys.executable, tuple(sys.path), sysconfig.get_path("purelib"))


def find_default_interpreter() -> Interpreter:
    """jaxcheck's own, unless that was made only for jaxcheck and another environment is active."""
    active_prefix = os.getenv("VIRTUAL_ENV") or os.getenv("CONDA_PREFIX")
    if active_prefix and os.path.realpath(active_prefix) != os.path.realpath(sys.prefix):
        is_tool = any(os.path.exists(f"{sys.prefix}/{name}") for name in _TOOL_MARKERS)
        if is_tool or not (find_spec("torch") or find_spec("jax")):
            return inspect_interpreter(active_prefix)
    return get_own_interpreter()


@functools.cache
def inspect_interpreter(name: str) -> Interpreter:
    """`name` is a program, or an environment's directory. Raises ValueError if it is unusable."""
    if not (path := shutil.which(f"{name}/bin/python" if os.path.isdir(name) else name)):
        raise ValueError(f"there is no Python interpreter at {name}")
    if os.path.abspath(path) == sys.executable:
        return get_own_interpreter()
    try:
        output = subprocess.check_output(
            [os.path.abspath(path), "-B", "-c", _QUERY],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_TIMEOUT_SECONDS,
        )
        version, executable, import_paths, site, stdlib = json.loads(output.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError):
        raise ValueError(f"{path} is not a working Python interpreter") from None
    if tuple(version) < MIN_VERSION:
        found, required = ("{}.{}".format(*numbers) for numbers in (version, MIN_VERSION))
        raise ValueError(f"{path} is Python {found}, and a script needs {required} or later")
    call_stack.stdlib_directories.append(stdlib)
    return Interpreter(executable, tuple(import_paths), site)
