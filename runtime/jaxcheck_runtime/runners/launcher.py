"""Start the runs of one check, each under a supervisor."""

import functools
import json
import os
import socket
import sys
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxcheck_runtime.protocol.run_config import COMPILATION_CACHE, RunConfig
from jaxcheck_runtime.runners.check_directory import CheckDirectory
from jaxcheck_runtime.runners.environment import (
    build_environment,
    get_compilation_cache_variables,
    get_site_hook_files,
)
from jaxcheck_runtime.runners.fork_server_pool import ForkServerPool, can_fork
from jaxcheck_runtime.runners.process import Run, RunError
from jaxcheck_runtime.runners.run_monitor import RunMonitor
from jaxcheck_runtime.runners.standard_input import InputSpool
from jaxcheck_runtime.runners.supervisor import Request
from jaxcheck_runtime.runners.target import RunTarget
from jaxcheck_runtime.sandbox import selection
from jaxcheck_runtime.sandbox.base import Launch

_get_input_spool = functools.cache(InputSpool)


class Launcher:
    def __init__(self, allows_unenforced: bool = False) -> None:
        self._input = _get_input_spool()
        self._directory = CheckDirectory()
        self._backends = selection.list_backends() + [selection.UNENFORCED] * allows_unenforced
        self._has_changed_backend = False
        self.backend = ""  # the one that the last run used
        self._servers = ForkServerPool(self._directory)
        self._library_imports: dict[tuple[str, ...], list[Any]] = {}  # by command
        self._may_fork, self._is_retrying = sys.platform == "linux", False
        self._has_forked = False
        resources = ExitStack()
        resources.callback(self._directory.close)
        resources.callback(self._servers.close)
        self.close = weakref.finalize(self, resources.close)

    def start(
        self,
        target: RunTarget,
        run_config: RunConfig,
        settings: Mapping[str, str],
        pair_index: int,
        initial_files: Run | None,
    ) -> Run:
        """The run starts from the real files, or from those that `initial_files` left.

        `pair_index` is 1 for the second of two runs that will be compared, and otherwise 0.
        """
        directory = self._directory.create_run_directory()
        (event_directory := directory / "events").mkdir()
        run_config = replace(
            run_config,
            directory=str(event_directory),
            writable=target.writable,
            package=target.package,
            replaced_paths=target.roots if target.replaced_files else (),
        )
        cache_directory = f"{self._directory.shared_path}{COMPILATION_CACHE}"
        environment = build_environment(target, run_config, settings)
        environment |= get_compilation_cache_variables(run_config, cache_directory)
        request = Request(
            Launch(
                target.command, environment, target.cwd, get_site_hook_files(target, run_config)
            ),
            [initial_files.backend] if initial_files else self._backends,
            str(directory),
            str(event_directory),
            list(target.roots),
            [*target.writable, str(event_directory), str(self._directory.shared_path)],
            publishes_downloads=not run_config.is_experiment,
            initial_directory=str(initial_files.directory) if initial_files else "",
            replaced_files={
                path: state and self._directory.store_file(state)
                for path, state in target.replaced_files
            },
        )
        channel, supervisor_channel = socket.socketpair()
        with supervisor_channel, open(self._input.open(), "rb") as stdin:
            descriptors = [stdin.fileno(), supervisor_channel.fileno()]
            process = None
            imports = self._library_imports.get(target.command)
            if imports and run_config.is_experiment and self._may_fork and not self._is_retrying:
                request = request._replace(backends=request.backends[:1])
                request = self._servers.start_supervisor(
                    request, run_config, pair_index, imports, descriptors
                )
            else:
                process = self._directory.start_supervisor(descriptors)
        with suppress(ConnectionError):  # the run then ends without a response
            channel.sendall(json.dumps(request).encode() + b"\n")
        monitor = RunMonitor(event_directory, target.timeout, run_config)
        return Run(directory, run_config, monitor, channel, process)

    def create_shared_path(self) -> Path:
        """A new name at which the probe of one run can leave a file for that of another."""
        return self._directory.shared_path / os.urandom(8).hex()

    def disable_forking(self) -> None:
        self._may_fork = False

    def should_repeat(self, targets: Sequence[RunTarget], runs: Sequence[Run]) -> bool:
        """Learn from runs that have ended, and return whether to make them again another way."""
        if error := self._input.error:
            raise RunError(f"cannot replay standard input: {error}; redirect it from a file")
        has_failed = any(run.has_failed for run in runs)
        if any(run.is_forked for run in runs):
            self._may_fork = all(run.backend for run in runs)
            # Once forks are known to work, a failure of other code is that code's own.
            is_expected = self._has_forked and self._may_fork and targets[0].replaced_files
            self._is_retrying = has_failed and not is_expected
            self._has_forked |= not has_failed
            return self._is_retrying
        # An override may make a fresh process fail too. Otherwise the fork was the cause.
        self._may_fork &= has_failed or not self._is_retrying
        self._is_retrying = False
        self.backend = runs[0].backend
        for target, run in zip(targets, runs, strict=True):
            if can_fork(target) and run.library_imports and not has_failed:
                self._library_imports.setdefault(target.command, run.library_imports)
        # A write that a user namespace cannot copy up may still be redirected in a symlink tree.
        is_blocked = self.backend == selection.OVERLAYFS and any(r.is_blocked for r in runs)
        if is_blocked and not self._has_changed_backend:
            self._backends, self._has_changed_backend = [selection.LANDLOCK, self.backend], True
            return True
        self._backends = list(dict.fromkeys([self.backend, *self._backends]))
        return False
