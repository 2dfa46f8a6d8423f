from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import iter_shown_names
from jaxcheck_checkers.dataflow.traced_code import (
    explain_trace,
    find_trace_path,
    is_doubtful,
    is_traced_for_setup,
    iter_traced_events,
)
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.frontend.lower_expressions import CONSTRUCTORS
from jaxcheck_checkers.library_specs import host_effects
from jaxcheck_checkers.name_heuristics import is_file_name, is_logger_name
from jaxcheck_checkers.rules import rule


@rule("W7901", "jit-side-effect")
def check_jit_side_effect(project: Project) -> Iterator[Violation]:
    """Traced code prints, logs, or reads or writes a file.

    Python runs only while tracing. The effect happens on the first call, with tracers in place
    of values, and never again. `jax.debug.print` and callbacks do run on every call.
    Reading constants in a module's `setup` is fine. Other effects there give notes, and so do
    messages that describe the set-up: shapes, options, and logged values that are not traced.

    Bad:

        import jax

        @jax.jit
        def step(w):
            print("norm", (w**2).sum())
            return w * 0.9

    Good:

        import jax

        @jax.jit
        def step(w):
            jax.debug.print("norm {}", (w**2).sum())
            return w * 0.9
    """
    methods = host_effects.OUTPUT_METHODS | host_effects.LOG_METHODS | {"write"}
    for call in iter_traced_events(project, project.calls(host_effects.OUTPUT_CALLS, methods)):
        # A message on the way to an error is meant for the time of tracing.
        is_failing = any(scope.exit == "raise" for scope in call.scope.chain())
        if _is_output(call) and not is_failing and not _reads_constants(project, call):
            transform, path = explain_trace(project, call)
            yield Violation(
                call.location,
                f"`{call.callee_text}` runs only while {transform} traces, not on each call",
                "use `jax.debug.print` or `jax.debug.callback`, or return the value to the caller",
                path,
                is_note=is_doubtful(project, call)
                or _is_in_setup(project, call)
                or any(type(scope.node) is ir.Handler for scope in call.scope.chain())
                or _describes_tracing(call, path)
                or (_shows_no_tracer(call) and _is_about_configuration(project, call)),
            )


def _is_output(call: ExternalCall) -> bool:
    if call.name in host_effects.OUTPUT_CALLS or call.method in host_effects.OUTPUT_METHODS:
        return True
    receiver = ir.get_last_name(call.receiver_node)
    if call.method == "write":
        return is_file_name(receiver)
    is_logger = (
        type(call.receiver) is v.ExternalObject and call.receiver.name in host_effects.LOGGERS
    )
    return is_logger or is_logger_name(receiver)


def _reads_constants(project: Project, call: ExternalCall) -> bool:
    mode = ops.get_constant(call.get_argument(1, "mode") or v.Constant("r"))
    last = call.name.rpartition(".")[2]
    is_read = last.startswith(("load", "read")) or (last == "open" and str(mode).startswith("r"))
    return is_read and _is_in_setup(project, call)


def _is_in_setup(project: Project, call: ExternalCall) -> bool:
    return any(
        call_edge.callee.code.name in CONSTRUCTORS for call_edge in find_trace_path(project, call)
    )


def _describes_tracing(call: ExternalCall, path: tuple[Related, ...]) -> bool:
    is_logged = (
        call.name.rpartition(".")[2] in host_effects.LOG_METHODS and call.name != "wandb.log"
    )
    shows_shape = any(ir.get_last_name(node) == "shape" for node in ir.walk(call.node))
    if not is_logged and not (call.name == "print" and (shows_shape or len(path) > 2)):
        return False
    return _shows_no_tracer(call) if is_logged else not _list_shown_names(call)


def _is_about_configuration(project: Project, call: ExternalCall) -> bool:
    """Whether it is in set-up, behind an option, or beside the `scan` of a whole run."""
    is_whole_run = len(find_trace_path(project, call)) == 1 and any(
        other.name == "jax.lax.scan" for other in call.frame.list_events(ExternalCall)
    )
    return (
        is_whole_run or bool(call.scope.guards & Guard.FLAG) or is_traced_for_setup(project, call)
    )


def _list_shown_names(call: ExternalCall) -> set[str]:
    return {
        name
        for index in range(len(call.arguments.positional))
        for name in iter_shown_names(call.get_argument_node(index))
    }


def _shows_no_tracer(call: ExternalCall) -> bool:
    names = _list_shown_names(call)
    values = [
        *call.arguments.values(),
        *(call.frame.variables.get(name, v.UNKNOWN) for name in names),
    ]
    return all(ops.get_trace_level(value) <= 0 for value in values)
