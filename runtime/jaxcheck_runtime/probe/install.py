"""Install the probe in the user's process, and instrument whichever framework it imports.

Nothing heavy is imported before the script does so: it may yet set `OMP_NUM_THREADS`.
"""

import functools
import importlib
import io
import os
import re
import sys
from types import BuiltinFunctionType, ModuleType

from jaxcheck_runtime import call_stack, probe
from jaxcheck_runtime.probe import (
    child_processes,
    downloads,
    library_imports,
    resource_conflicts,
    side_effects,
)
from jaxcheck_runtime.probe.filesystem import redirection
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.nondeterminism import (
    clock,
    compiler_settings,
    cpu_count,
    directory_order,
    global_rng,
    object_addresses,
    os_entropy,
    thread_order,
    uninitialized_arrays,
)
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.results import text, values
from jaxcheck_runtime.probe.state import file_reads
from jaxcheck_runtime.protocol import event_log
from jaxcheck_runtime.protocol.overrides import STREAMS, Source
from jaxcheck_runtime.protocol.run_config import RUN_CONFIG_VARIABLE, RunConfig

_FRAMEWORK_PACKAGES = {"torch": "pytorch", "jax": "jax"}
_MIN_VERSIONS = {"torch": (2, 4), "jax": (0, 4, 38)}
_FILE_FUNCTION_OWNERS = {"glob": "_StringGlobber", "pathlib": "_NormalAccessor"}


def _mark(recorder: Recorder, step: bool, marked_values: dict[str, object]) -> None:
    from jaxcheck_runtime.probe.state import marks

    recorder.abort_on_error(marks.record_marked_values)(recorder, step, marked_values)


def _rebind_file_functions(module: ModuleType) -> None:
    """On Python 3.10 and 3.13, `pathlib` calls copies that were made before the probe's patches."""
    owner = getattr(module, _FILE_FUNCTION_OWNERS[module.__name__], None)
    for name in dir(owner) if owner else ():
        function = getattr(owner, name)
        if isinstance(function, BuiltinFunctionType) and function.__module__ in ("posix", "io"):
            source = io if function.__module__ == "io" else os
            setattr(owner, name, staticmethod(getattr(source, function.__name__)))


def _check_version(recorder: Recorder, framework: ModuleType) -> None:
    name, version = framework.__name__, framework.__version__
    required = _MIN_VERSIONS[name]
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < required:
        oldest = ".".join(map(str, required))
        recorder.halt_run(
            event_log.PROBE_FAILED, f"{name} {version} is too old: jaxcheck needs {oldest} or later"
        )


def install() -> None:
    if sys.orig_argv[-1].startswith("from multiprocessing.resource_tracker"):
        return  # it runs none of the user's code, and would be taken for a rank that is late
    run_config = RunConfig.decode(os.environ[RUN_CONFIG_VARIABLE])
    if (
        not run_config.has_override(Source.HASH_ORDER)
        and os.getenv("PYTHONHASHSEED") == run_config.hash_seed
    ):
        # A script that restarts itself with a fixed seed must see that it has none yet.
        del os.environ["PYTHONHASHSEED"]
    if run_config.package:
        call_stack.installed_user_packages.append(run_config.package)
    recorder = Recorder(run_config)
    probe.mark = functools.partial(_mark, recorder)
    for component in (
        redirection,
        child_processes,
        downloads,
        library_imports,
        side_effects,
        resource_conflicts,
        compiler_settings,
        cpu_count,
        object_addresses,
        clock,
        os_entropy,
        directory_order,
        thread_order,
        uninitialized_arrays,
        file_reads,
        text,
        values,
    ):
        component.install(recorder)
    for name in _FILE_FUNCTION_OWNERS:
        after_import(name)(_rebind_file_functions)
    global_streams = global_rng.install(recorder)
    if run_config.record_draws:
        from jaxcheck_runtime.probe.draws import grain, host, log

        host.install(log.DrawLog(recorder))
        grain.install(log.DrawLog(recorder))
    if run_config.record_saves or run_config.state_path:
        from jaxcheck_runtime.probe.checkpoints import carry_over, saves

        saves.install(recorder, carry_over.install(recorder))

    @recorder.abort_on_error
    def instrument_framework(framework: ModuleType) -> None:
        _check_version(recorder, framework)
        importlib.import_module(
            f"{__package__}.{_FRAMEWORK_PACKAGES[framework.__name__]}.install"
        ).install(recorder)
        recorder.sees_tensors = True

    for name in _FRAMEWORK_PACKAGES:
        after_import(name)(instrument_framework)
    if run_config.trace_statements or any(
        override.source in STREAMS for override in run_config.overrides
    ):
        importlib.import_module(f"{__package__}.statement_tracer").install(
            recorder, global_streams, owns_process=True
        )
