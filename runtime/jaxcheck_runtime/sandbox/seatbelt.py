"""The symlink tree, with a macOS Seatbelt profile blocking every write outside it."""

import json
import subprocess

from jaxcheck_runtime.sandbox.base import Launch
from jaxcheck_runtime.sandbox.tree_sandbox import TreeSandbox

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"


def build_profile(writable_directories: list[str]) -> str:
    """The last rule that matches applies."""
    subpaths = " ".join(
        f"(subpath {json.dumps(directory, ensure_ascii=False)})"
        for directory in writable_directories
    )
    return (
        "(version 1) (allow default) (deny file-write*) "
        f'(allow file-write-data (subpath "/dev")) (allow file-write* {subpaths})'
    )


class SeatbeltSandbox(TreeSandbox):
    def prepare(self, launch: Launch) -> Launch:
        prefix = [_SANDBOX_EXEC, "-p", build_profile([self.directory, *self.writable])]
        # A process that is already sandboxed cannot apply a profile.
        result = subprocess.run([*prefix, "/usr/bin/true"], capture_output=True, text=True)
        if result.returncode:
            raise OSError(result.stderr.strip())
        launch = super().prepare(launch)
        # macOS removes DYLD_* from the environment of a system program such as sandbox-exec.
        variables = [f"{k}={v}" for k, v in launch.environment.items() if k.startswith("DYLD_")]
        return launch._replace(command=[*prefix, "/usr/bin/env", *variables, *launch.command])
