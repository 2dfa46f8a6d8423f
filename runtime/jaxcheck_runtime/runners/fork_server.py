"""A process that imports a script's libraries once, and forks each experiment from that state.

It runs in the script's interpreter and start-up environment, inside a sandbox of its own. For each
pair of descriptors that it receives, it forks a supervisor. If forking is unsafe, it exits.
"""

import atexit
import errno
import gc
import importlib
import importlib.machinery
import json
import os
import random
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection import seeding
from jaxcheck_runtime.paths import is_within
from jaxcheck_runtime.probe import import_hooks
from jaxcheck_runtime.probe.fallback_imports import add_fallback_packages
from jaxcheck_runtime.probe.library_imports import get_environment_changes, replay_imports
from jaxcheck_runtime.probe.patching import Function, scoped_patches, wrap_attribute
from jaxcheck_runtime.protocol.run_config import RUN_CONFIG_VARIABLE, RunConfig
from jaxcheck_runtime.runners import process_tree, supervisor
from jaxcheck_runtime.sandbox import linux
from jaxcheck_runtime.sandbox.selection import LANDLOCK, OVERLAYFS, create_sandbox

_IMPORT_TIMEOUT_SECONDS = 300
_METADATA_FUNCTIONS = ("chmod", "chown", "utime", "setxattr", "removexattr", "truncate")
_FORK_SAFE_THREADS = ("jemalloc",)


class ServerConfig(NamedTuple):
    request: supervisor.Request  # for the server's own sandbox
    package: str
    imports: list[tuple[str, list[str], dict[str, str | None]]]  # see `library_imports`


def main(config_path: str, startup_modules: set[str]) -> None:
    """Never returns. In a fork, an exception of the script propagates."""
    try:
        request_fields, *fields = json.loads(Path(config_path).read_bytes())
        config = ServerConfig(supervisor.Request.from_fields(request_fields), *fields)
        control_socket = socket.socket(fileno=os.dup(0))
        add_fallback_packages("landlock")
        leave_sandbox = _enter_sandbox(config.request)
        with _protect_metadata(config.request):
            library_variables = _import_libraries(config)
        _wait_for_request(control_socket)
        leave_sandbox()
        launch = supervisor.supervise()
    except BaseException:
        os._exit(1)
    linux.drop_capabilities()
    os.environ.clear()
    _update_environment(launch.environment)
    # A library may have stored a path into the server's symlink tree.
    run_directory = os.path.dirname(RunConfig.decode(os.environ[RUN_CONFIG_VARIABLE]).directory)
    for name, value in library_variables.items():
        _update_environment(
            {name: value and value.replace(config.request.directory, run_directory)}
        )
    _reset_process_state()
    import_hooks.preloaded_modules.update(
        (name, module)
        for name, module in list(sys.modules.items())
        if name not in startup_modules and not name.startswith("jaxcheck_runtime")
    )
    sys.orig_argv = list(launch.command)
    sys.argv = list(launch.command[1:])
    importlib.import_module("jaxcheck_runtime.probe.install").install()
    replay_imports()
    _run_main()
    _exit_without_teardown()


def _enter_sandbox(request: supervisor.Request) -> Callable[[], None]:
    """Return a function with which a fork becomes able to create a sandbox of its own."""
    (backend,) = request.backends
    if backend not in (OVERLAYFS, LANDLOCK):
        raise OSError("nothing would confine the server")
    supervisor.copy_initial_files(request)
    # Landlock cannot be undone, so it must allow all that a fork may write.
    writable = [os.path.dirname(request.directory), *request.writable]
    if backend == OVERLAYFS:
        linux.unshare_mounts()
        namespace, root = (os.open(path, os.O_RDONLY) for path in ("/proc/self/ns/mnt", "/"))
        writable = []
    sandbox = create_sandbox(backend, request.directory, request.roots, writable)
    launch = sandbox.prepare(request.launch)
    sandbox.enter()
    os.chdir(launch.cwd)
    _update_environment(launch.environment)

    def leave_sandbox() -> None:
        if backend == OVERLAYFS:
            linux.call_libc("setns", namespace, linux.CLONE_NEWNS)
            os.fchdir(root)
            os.chroot(".")
            os.close(namespace)
            os.close(root)

    return leave_sandbox


@contextmanager
def _protect_metadata(request: supervisor.Request) -> Iterator[None]:
    """Landlock does not, and a seccomp listener here would keep each fork from having its own."""
    is_active = True

    def call_if_private(original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        is_path = is_active and not isinstance(path, int)
        if is_path and not is_within(os.path.realpath(os.fsdecode(path)), [request.directory]):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        return original(path, *args, **kwargs)

    with scoped_patches():
        if request.backends == [LANDLOCK]:
            wrap_attribute(os, *_METADATA_FUNCTIONS)(call_if_private)
        yield
    is_active = False  # a library may have kept a reference


def _import_libraries(config: ServerConfig) -> dict[str, str | None]:
    """Return the environment variables that the libraries changed."""
    signal.alarm(_IMPORT_TIMEOUT_SECONDS)
    call_stack.installed_user_packages.extend(filter(None, [config.package]))
    initial_path, initial_modules = list(sys.path), set(sys.modules)
    python_rng_state, library_variables = random.getstate(), dict[str, str | None]()
    sys.argv = list(config.request.launch.command[1:])
    gc.disable()
    for module_name, path, script_variables in config.imports:
        sys.path[:] = path
        _update_environment(script_variables)
        environment = dict(os.environ)
        with suppress(ImportError):  # the script may have handled it
            importlib.import_module(module_name)
        library_variables |= get_environment_changes(environment)
        initial_path += [entry for entry in sys.path if entry not in path]
    sys.path[:] = initial_path
    gc.freeze()
    gc.enable()
    modules = (sys.modules[name] for name in sys.modules.keys() - initial_modules)
    paths = [vars(module).get("__file__") for module in modules if type(module) is type(sys)]
    if any(path and path[0] == "/" and not call_stack.is_library(path) for path in paths):
        raise RuntimeError("a library imported the user's code, which must run under the probe")
    if _has_unsafe_thread() or _has_seeded_stream(python_rng_state):
        raise RuntimeError("a library left state that a fork would lose")
    signal.alarm(0)
    return library_variables


def _has_unsafe_thread() -> bool:
    """Such as those of CUDA, XLA and OpenMP. OpenBLAS stops its own before a fork."""
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    threads = (path for path in Path("/proc/self/task").iterdir() if path.name != str(os.getpid()))
    return not all((path / "comm").read_text().startswith(_FORK_SAFE_THREADS) for path in threads)


def _has_seeded_stream(initial_python_state: object) -> bool:
    is_python_seeded = random.getstate() != initial_python_state and seeding.is_python_seeded()
    return is_python_seeded or seeding.is_numpy_seeded() or seeding.is_torch_seeded()


def _wait_for_request(control_socket: socket.socket) -> None:
    """Returns in a fork whose standard input and output are those of a supervisor."""
    while descriptors := socket.recv_fds(control_socket, 1, 2)[1]:
        process_tree.reap_children()
        if is_fork := os.fork() == 0:
            control_socket.close()
            for target, descriptor in enumerate(descriptors):
                os.dup2(descriptor, target)
        for descriptor in descriptors:
            os.close(descriptor)
        if is_fork:
            return
    os._exit(0)


def _update_environment(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _reset_process_state() -> None:
    """Python itself reseeds `random` in a fork."""
    sys.path_importer_cache.clear()  # the run may have other files than the server
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]


def _exit_without_teardown() -> None:
    """Destroying the libraries' modules would take longer than most experiments."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    os._exit(0)


def _run_main() -> None:
    """Do what the interpreter does with the script, `-m MODULE` or `-c CODE` in `sys.argv`."""
    namespace = vars(sys.modules["__main__"])
    if sys.argv[0] == "-c":
        sys.path.insert(0, "")
        exec(sys.argv.pop(1), namespace)
        return
    if sys.argv[0] == "-m":
        runpy: Any = importlib.import_module("runpy")
        sys.path.insert(0, os.getcwd())
        runpy._run_module_as_main(sys.argv.pop(1))
        return
    path = os.path.join(os.getcwd(), sys.argv[0])
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    namespace.update(__file__=path, __cached__=None, __loader__=loader)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), namespace)
