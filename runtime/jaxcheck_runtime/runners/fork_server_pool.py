"""The controller's side of the fork servers: one for each start-up environment."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jaxcheck_runtime.protocol.run_config import RUN_CONFIG_VARIABLE, RunConfig
from jaxcheck_runtime.runners.check_directory import CheckDirectory
from jaxcheck_runtime.runners.supervisor import Request
from jaxcheck_runtime.runners.target import RunTarget

_MAX_SERVER_COUNT = 4
_PACKAGE_FILE = str(Path(__file__).parents[1] / "__init__.py")
# The script is not on this command line, so no failure can start it outside a sandbox.
_START_SERVER = """
def start():
    import sys
    del globals()["start"], sys.path[0]
    startup_modules = set(sys.modules)
    from importlib.util import module_from_spec, spec_from_file_location
    spec = spec_from_file_location("jaxcheck_runtime", sys.argv[2])
    sys.modules[spec.name] = module_from_spec(spec)
    from jaxcheck_runtime.runners import fork_server
    fork_server.main(sys.argv[1], startup_modules)
start()
"""


class _Server(NamedTuple):
    process: subprocess.Popen[bytes]
    control_socket: socket.socket
    directory: str

    def stop(self) -> None:
        self.control_socket.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def can_fork(target: RunTarget) -> bool:
    """Whether the command is `python` with a script, `-m` or `-c`, and no other option."""
    first_argument = target.command[1] if len(target.command) > 1 else ""
    is_script = first_argument.endswith(".py") and not first_argument.startswith("-")
    return target.is_python and (is_script or first_argument in ("-m", "-c"))


class ForkServerPool:
    def __init__(self, check_directory: CheckDirectory) -> None:
        self._check_directory = check_directory
        self._servers: dict[str, _Server] = {}  # the least recently used first

    def start_supervisor(
        self,
        request: Request,
        run_config: RunConfig,
        pair_index: int,
        imports: list[Any],
        descriptors: Sequence[int],
    ) -> Request:
        """Return `request` as that supervisor must get it."""
        environment = dict(request.launch.environment)
        del environment[RUN_CONFIG_VARIABLE]
        launch = request.launch._replace(environment=environment, private_files={})
        # Paired runs never share a server, which would hide what differs during the imports.
        key = json.dumps([launch, request.backends, request.initial_directory, pair_index])
        server = self._servers.pop(key, None)
        if len(self._servers) >= _MAX_SERVER_COUNT:
            self._servers.pop(next(iter(self._servers))).stop()
        server = server or self._start_server(request._replace(launch=launch), run_config, imports)
        self._servers[key] = server
        with suppress(ConnectionError):  # the run then ends without a response
            socket.send_fds(server.control_socket, [b"r"], descriptors)
        return request._replace(initial_directory=server.directory)

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].stop()

    def _start_server(self, request: Request, run_config: RunConfig, imports: list[Any]) -> _Server:
        directory = str(self._check_directory.create_run_directory())
        config_path = Path(directory, "server.json")
        config = request._replace(directory=directory), run_config.package, imports
        config_path.write_text(json.dumps(config))
        control_socket, server_socket = socket.socketpair()
        with server_socket:
            process = subprocess.Popen(
                [request.launch.command[0], "-c", _START_SERVER, str(config_path), _PACKAGE_FILE],
                env=request.launch.environment,
                cwd=request.launch.cwd,
                stdin=server_socket.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[self._check_directory.lease],
                start_new_session=True,
            )
        return _Server(process, control_socket, directory)
