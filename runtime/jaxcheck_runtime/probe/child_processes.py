"""Keep the probe in the environment of each child process, even if the script replaces it."""

import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.run_config import BOOT_DIRECTORY

_POPEN_ENV_INDEX = 9  # among the arguments after `args`


def install(_: Recorder) -> None:
    variables = {name: value for name, value in os.environ.items() if name.startswith("JAXCHECK_")}

    def add_probe(environment: Mapping[Any, Any]) -> dict[str, str]:
        decoded = {os.fsdecode(name): os.fsdecode(environment[name]) for name in environment}
        others = [
            path
            for path in decoded.get("PYTHONPATH", BOOT_DIRECTORY).split(os.pathsep)
            if path != BOOT_DIRECTORY
        ]
        current = {name: os.getenv(name, value) for name, value in variables.items()}
        return current | decoded | {"PYTHONPATH": os.pathsep.join([BOOT_DIRECTORY, *others])}

    def export_probe() -> None:
        """Change the environment that children inherit, but not `os.environ`."""
        for name, value in add_probe(os.environ).items():
            if name == "PYTHONPATH" or name in variables:
                os.putenv(name, value)

    @wrap_attribute(os, "system", "execv")
    def run_with_inherited_environment(original: Function, *args: Any, **kwargs: Any) -> Any:
        export_probe()
        return original(*args, **kwargs)

    @wrap_attribute(os, "execve", "posix_spawn", "posix_spawnp")
    def run_with_environment(
        original: Function, path: Any, argv: Any, env: Any, **kwargs: Any
    ) -> Any:
        return original(path, argv, add_probe(os.environ if env is None else env), **kwargs)

    @after_import("multiprocessing.util")
    def _instrument_spawn(module: ModuleType) -> None:
        wrap_attribute(module, "spawnv_passfds")(run_with_inherited_environment)

    @after_import("subprocess")
    def _instrument_popen(module: ModuleType) -> None:
        @wrap_attribute(module.Popen, "__init__")
        def start(original: Function, self: object, args: Any, *rest: Any, **kwargs: Any) -> None:
            export_probe()
            arguments = list(rest)
            if kwargs.get("env") is not None:
                kwargs["env"] = add_probe(kwargs["env"])
            elif len(rest) > _POPEN_ENV_INDEX and rest[_POPEN_ENV_INDEX] is not None:
                arguments[_POPEN_ENV_INDEX] = add_probe(rest[_POPEN_ENV_INDEX])
            original(self, args, *arguments, **kwargs)
