"""Every private part of JAX that the probe relies on. If a release moves one, the probe refuses."""

import importlib.util
import inspect
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from jax._src import api, core, distributed, pjit, source_info_util, xla_bridge
from jax._src.interpreters import pxla

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.source_location import SourceLocation

__all__ = ["api"]

_JAX_DIRECTORY = str(Path(api.__file__).parents[1]) + "/"
_TAKES_TRACEBACK = "traceback" in inspect.signature(source_info_util.user_frames).parameters
_Program = TypeVar("_Program")
is_eager: Callable[[], bool] = core.trace_state_clean


def intercept_executions(
    read: Callable[[Any, str, bool], _Program],
    execute: Callable[[_Program, list[Any], Function], Any],
    must_intercept: Callable[[_Program], bool],
) -> None:
    """Have `execute` run each compiled program, which `read` has described from its jaxpr."""
    programs: weakref.WeakKeyDictionary[Any, _Program] = weakref.WeakKeyDictionary()

    @wrap_attribute(pxla, "lower_sharding_computation")
    def lower(original: Function, jaxpr: Any, api: str, name: str, *args: Any, **kw: Any) -> Any:
        computation = original(jaxpr, api, name, *args, **kw)
        programs[computation] = read(jaxpr, name, False)
        return computation

    @wrap_attribute(pxla.MeshComputation, "compile")
    def compile_(original: Function, computation: Any, *args: Any, **kwargs: Any) -> Any:
        executable = original(computation, *args, **kwargs)
        programs[executable.unsafe_call] = programs[computation]
        return executable

    @wrap_attribute(pxla.ExecuteReplicated, "__call__")
    def call(original: Function, self: Any, *args: Any) -> Any:
        # An executable that was loaded from a file has no jaxpr.
        program = programs.get(self) or programs.setdefault(self, read(None, self.name, False))
        references = self.mut.in_mut if self.mut else ()
        return execute(
            program, [*args, *references], lambda values: original(self, *values[: len(args)])
        )

    # Without these two, every call after the first takes a C++ path that no hook sees.
    @wrap_attribute(pjit, "_get_fastpath_data")
    def fast_path(original: Function, executable: Any, *args: Any) -> Any:
        program = programs.get(executable.unsafe_call) if executable else None
        return original(executable, *args) if program and not must_intercept(program) else None

    wrap_attribute(pxla.MeshExecutable, "create_cpp_call")(lambda *_: None)
    if hasattr(pxla, "lower_parallel_callable"):  # `pmap`, until it was built on `jit`

        @wrap_attribute(pxla, "lower_parallel_callable")
        def lower_mapped(original: Function, *args: Any, **kwargs: Any) -> Any:
            computation = original(*args, **kwargs)
            programs[computation] = read(kwargs["closed_jaxpr"], args[5], True)
            return computation

        wrap_attribute(vars(pxla)["PmapComputation"], "compile")(compile_)
        wrap_attribute(api, "_PmapFastpathData")(lambda *_, **__: None)


def iter_inner_jaxprs(equation: Any) -> Iterator[Any]:
    return core.jaxprs_in_params(equation.params)


def is_differentiated(equation: Any) -> bool:
    return any(
        type(part) is source_info_util.Transform and part.name in ("jvp", "transpose")
        for part in equation.source_info.name_stack.stack
    )


def get_equation_location(equation: Any) -> SourceLocation | None:
    source_info = equation.source_info
    frames = source_info_util.user_frames(
        source_info.traceback if _TAKES_TRACEBACK else source_info
    )
    user_frames = (frame for frame in frames if not call_stack.is_library(frame.file_name))
    return next(
        (
            SourceLocation(call_stack.get_real_path(frame.file_name), frame.start_line)
            for frame in user_frames
        ),
        None,
    )


def is_user_function(jaxpr: Any, equations: list[Any]) -> bool:
    """Whether the user compiled it, or a library's wrapper around code or a model of theirs."""
    source = getattr(jaxpr.debug_info, "func_src_info", None) or ""  # "NAME at PATH:LINE"
    path = source.partition(" at ")[2]
    return (
        bool(equations and path) and not path.startswith(_JAX_DIRECTORY) and "/optax/" not in path
    )


def is_in_use() -> bool:
    """A torch script may import JAX by the way, and asking for devices would claim their memory."""
    return xla_bridge.backends_are_initialized()


def get_rank() -> tuple[int, int] | None:
    state = distributed.global_state
    return (state.process_id, state.num_processes) if state.client else None


def has_accelerator_plugin() -> bool:
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
