"""The temporary directory of a check, and the helper processes that work in it."""

import os
import stat
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from jaxcheck_runtime.runners.target import FileState

_START_HELPER = (
    "import os, sys; _, module, lease, *paths = sys.argv; sys.path += paths; "
    "lease and os.set_inheritable(int(lease), False); __import__(module, fromlist='main').main()"
)


class CheckDirectory:
    """A cleanup process removes it once no process holds `lease`, so SIGKILL leaves nothing."""

    def __init__(self) -> None:
        name = f"jaxcheck-{os.urandom(4).hex()}"
        self.path = Path(tempfile.gettempdir()).resolve() / name
        self.shared_path = self.path / "shared"  # all runs can write here
        self._run_numbers = count()
        self._stored_paths: dict[FileState, str] = {}
        lease_reader, self.lease = os.pipe()
        with open(lease_reader, "rb") as reader:
            self._cleanup = _start_helper("cleanup", None, stdin=reader, stdout=subprocess.DEVNULL)
        self.path.mkdir(0o700)
        os.write(self.lease, os.fsencode(self.path))
        self.shared_path.mkdir()

    def create_run_directory(self) -> Path:
        directory = self.path / str(next(self._run_numbers))
        directory.mkdir()
        return directory

    def store_file(self, state: FileState) -> str:
        """Return a path at which every run can read it."""
        if state not in self._stored_paths:
            path = self.shared_path / f"file-{len(self._stored_paths)}"
            if stat.S_ISLNK(state.mode):
                path.symlink_to(os.fsdecode(state.content))
            else:
                path.write_bytes(state.content)
                path.chmod(stat.S_IMODE(state.mode))
            self._stored_paths[state] = str(path)
        return self._stored_paths[state]

    def start_supervisor(self, descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
        stdin, channel = descriptors
        return _start_helper("supervisor", self.lease, stdin=stdin, stdout=channel)

    def close(self) -> None:
        os.close(self.lease)
        self._cleanup.wait()


def get_helper_import_paths() -> list[str]:
    """Helpers do not import `site`, which is slow and would run the user's code."""
    origins = [Path(__file__).parent]
    if (spec := find_spec("landlock")) and spec.origin:
        origins.append(Path(spec.origin))
    return [str(origin.parents[1]) for origin in origins]


def _start_helper(name: str, lease: int | None, **streams: Any) -> subprocess.Popen[bytes]:
    arguments = [f"{__package__}.{name}", str(lease or ""), *get_helper_import_paths()]
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _START_HELPER, *arguments],
        pass_fds=[lease] if lease else [],
        start_new_session=True,
        **streams,
    )
