"""The command that a check runs, and the files and interpreter with which it runs."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from jaxcheck_runtime.runners.interpreter import Interpreter, get_own_interpreter

_LAUNCHER_PACKAGES = ("torch", "accelerate", "deepspeed", "lightning", "pytest")
_START_NOTEBOOK = "__import__('jaxcheck_runtime.probe.notebook_kernel', fromlist='main').main()"


class FileState(NamedTuple):
    mode: int  # as git records it
    content: bytes  # of a symlink, its target


@dataclass(frozen=True)
class RunTarget:
    command: tuple[str, ...]
    timeout: float | None = None
    script: Path | None = None
    package: str = ""
    cwd: str = field(default_factory=os.getcwd)
    roots: tuple[str, ...] = ()  # of the project
    writable: tuple[str, ...] = ()  # directories in which writes are real
    interpreter: Interpreter = field(default_factory=get_own_interpreter)
    argument_index: int = 2  # where the script's own arguments begin in `command`
    variables: tuple[tuple[str, str], ...] = ()  # added to the environment
    # By absolute path, what the run sees in place of the real file. None is no file.
    replaced_files: tuple[tuple[str, FileState | None], ...] = ()

    @classmethod
    def from_script(cls, script: str, *arguments: str, python: Interpreter | None = None) -> Self:
        python = python or get_own_interpreter()
        command = python.path, script, *arguments
        return cls(command, script=Path(script).resolve(), interpreter=python)

    @classmethod
    def from_notebook(cls, notebook: str, *arguments: str, python: Interpreter) -> Self:
        path = Path(notebook).resolve()  # Jupyter starts the kernel in its directory
        command = python.path, "-c", _START_NOTEBOOK, path.name, *arguments
        return cls(command, script=path, cwd=str(path.parent), interpreter=python, argument_index=4)

    @classmethod
    def from_module(cls, module: str, *arguments: str, python: Interpreter) -> Self:
        package = module.partition(".")[0]
        command = python.path, "-m", module, *arguments
        is_launcher = package in _LAUNCHER_PACKAGES
        return cls(
            command,
            package="" if is_launcher else package,
            interpreter=python,
            argument_index=(is_launcher and _find_script(command)[1]) or 3,
        )

    @classmethod
    def from_command(cls, program: str, *arguments: str, python: Interpreter) -> Self:
        # The environment need not be activated for `torchrun` to be found.
        candidates = [shutil.which(program), shutil.which(program, path=Path(python.path).parent)]
        found = next(filter(None, candidates if python.is_own else reversed(candidates)), program)
        script, argument_index = _find_script((found, *arguments))
        return cls(
            (found, *arguments),
            script=script,
            interpreter=python,
            argument_index=argument_index or 1,
        )

    @property
    def is_python(self) -> bool:
        """If not, it may do things that no probe sees, such as take a port."""
        return self.command[0] == self.interpreter.path

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.command[self.argument_index :]

    def replace_interpreter(self, python: Interpreter) -> Self:
        """A program of the old environment, such as `torchrun`, is taken from the new one."""
        program = Path(self.command[0])
        counterpart = (
            python.path if self.is_python else str(Path(python.path).with_name(program.name))
        )
        is_installed = program.parent == Path(self.interpreter.path).parent
        if python == self.interpreter or not (is_installed or os.path.exists(counterpart)):
            return replace(self, interpreter=python)
        return replace(self, command=(counterpart, *self.command[1:]), interpreter=python)

    def replace_arguments(self, arguments: Sequence[str]) -> Self:
        return replace(self, command=(*self.command[: self.argument_index], *arguments))


def _find_script(command: Sequence[str]) -> tuple[Path | None, int]:
    """The first Python file among a command's arguments, and the index that follows it."""
    for index, argument in enumerate(command[1:], 2):
        if argument.endswith(".py") and os.path.isfile(argument):
            return Path(argument).resolve(), index
    return None, 0
