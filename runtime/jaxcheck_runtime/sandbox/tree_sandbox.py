"""A sandbox that redirects writes into a symlink tree. Its subclasses block all other writes."""

import os
import re
from collections.abc import Sequence

from jaxcheck_runtime.sandbox.base import Launch, Operation, Sandbox
from jaxcheck_runtime.sandbox.symlink_tree import SymlinkTree

# Native libraries derive their output paths from these.
_DIRECTORY_VARIABLE = re.compile(r"HOME|TMP|TEMP|.*(_HOME|DIR|_CACHE|_CACHE_PATH|SCRATCH)")
_INSTALLATION_VARIABLE = re.compile(r"(CUDA|ROCM|JAVA|MPI)_HOME|XDG_RUNTIME_DIR")


class TreeSandbox(Sandbox):
    def __init__(self, directory: str, roots: Sequence[str], writable: Sequence[str]) -> None:
        super().__init__(directory, roots, writable)
        self.tree = SymlinkTree(directory, writable)

    def prepare(self, launch: Launch) -> Launch:
        tree = self.tree
        if not os.path.lexists(tree.top):
            tree.build([launch.cwd, *self.roots])
        environment = {"TMPDIR": "/tmp"} | launch.environment
        for name, value in environment.items():
            is_output = _DIRECTORY_VARIABLE.fullmatch(name) and not _INSTALLATION_VARIABLE.match(
                name
            )
            if is_output and value.startswith("/") and tree.is_redirected(value):
                environment[name] = tree.top + tree.resolve(value)[0]
        cwd = tree.top + launch.cwd if tree.is_redirected(launch.cwd) else launch.cwd
        environment |= {"PWD": cwd, "PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0"}
        program, *arguments = launch.command
        return Launch([program, *map(tree.translate_paths, arguments)], environment, cwd, {})

    def enter(self) -> None:
        pass

    def install_listener(self) -> int | None:
        return None

    def allow_operation(self, path: str, operation: Operation) -> bool:
        return True

    def prepare_replacement(self, path: str) -> str | None:
        real_path = self.tree.resolve(path, follows_symlink=False)[0]
        if not self.tree.is_redirected(real_path):
            return None
        self.tree.copy_up(real_path, Operation.UNLINK)
        return self.tree.top + real_path

    def get_private_path(self, path: str) -> str | None:
        real_path, is_unchanged = self.tree.resolve(path)
        return None if is_unchanged else self.tree.top + real_path
