from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.dataflow.syntax_queries import (
    is_accumulation,
    is_restored,
    is_used_whole_after,
    iter_returned_names,
    mentions_name,
    reads_attribute,
)
from jaxcheck_checkers.dataflow.traced_code import (
    explain_trace,
    find_trace_path,
    is_doubtful,
    is_traced_for_setup,
    iter_traced_events,
)
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import InternalCall, Write
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.values import Module
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_bookkeeping_name
from jaxcheck_checkers.rules import rule


@rule("E7902", "jit-state-mutation")
def check_jit_state_mutation(project: Project) -> Iterator[Violation]:
    """Traced code changes something that outlives the trace.

    The change happens once, while tracing, and may store a tracer that is invalid afterwards.
    An argument is a copy, so a change to it is lost unless it is returned. State that is local
    to the innermost trace, nnx state under `nnx.jit`, linen's `setup` and refs are fine.

    Bad:

        import jax

        losses = []

        @jax.jit
        def step(w):
            losses.append((w**2).sum())
            return w * 0.9

    Good:

        import jax

        @jax.jit
        def step(w):
            return w * 0.9, (w**2).sum()
    """
    for write in iter_traced_events(project, project.events(Write)):
        if write.method == "next" or not (write.outlives_trace or _changes_argument(write)):
            continue
        if _is_reference(project, write):
            continue
        chain = find_trace_path(project, write)
        if (
            _is_undone(write, chain)
            or (chain and _is_returned(write, chain))
            or _stores_plain_function(write)
        ):
            continue
        transform, path = explain_trace(project, write)
        if write.outlives_trace:
            message = (
                f"{quote_node(write.node)} is changed only while {transform} traces, not on each"
                " call"
            )
            help_text = "pass the state in as an argument and return the new value"
        else:
            message = (
                f"{quote_node(write.node)} changes {transform}'s copy of an argument, which is"
                " never"
                " returned"
            )
            help_text = "return the changed value, and keep it in the caller"
        yield Violation(
            write.location,
            message,
            help_text,
            path,
            is_note=_is_bookkeeping(project, write, chain) or is_doubtful(project, write),
        )


def _changes_argument(write: Write) -> bool:
    owner, root = write.owner, ir.get_root_name(write.node)
    if "flax" in write.frame.module.libraries and write.key == "value":
        return False  # Flax's transforms carry a variable's new value out
    if write.method in ("pop", "popitem", "setdefault"):
        return False  # taking an argument apart is not meant to be seen outside
    if type(owner) is v.Array:
        is_entry = type(write.key) is str and not owner.is_leaf and owner.level == v.TRACED
        return is_entry and root is not None and owner in write.frame.arguments
    if type(owner) is v.Instance:
        return owner.original is not None and owner.depth == write.frame.trace.depth
    return type(owner) is v.Container and owner.is_argument


def _is_reference(project: Project, write: Write) -> bool:
    """With `hijax`, nnx variables are mutable references."""
    modules = {
        write.frame.module,
        *(call_edge.frame.module for call_edge in project.find_call_path(write.frame)),
    }
    return not modules.isdisjoint(project.get_analysis(_find_hijax_modules))


def _find_hijax_modules(project: Project) -> set[Module]:
    calls = project.calls(name for name in project.list_called_names() if "nnx" in name)
    return {call.frame.module for call in calls if "hijax" in call.arguments.keywords}


def _is_returned(write: Write, chain: list[InternalCall]) -> bool:
    """Whether the traced function takes the changed object as an argument and hands it back."""
    traced, root = chain[0].callee, ir.get_root_name(write.node)
    names = traced.code.parameter_names
    defining_frame = write.frame.find_defining_frame(root.name) if root else None
    if root and defining_frame is traced:
        carriers = {root.name}.intersection(names)
        if not carriers:
            return not write.outlives_trace  # a local that holds part of an argument
    elif write.outlives_trace:
        owner = defining_frame.variables.get(root.name) if root and defining_frame else write.owner
        pairs = zip(names, traced.arguments, strict=False)
        carriers = {name for name, value in pairs if value is owner and isinstance(value, v.Object)}
    else:
        return True  # a helper may be building its result in place
    if write.outlives_trace:
        return not carriers.isdisjoint(iter_returned_names(traced))
    return is_used_whole_after(traced, carriers, write.node.line)


def _stores_plain_function(write: Write) -> bool:
    """Storing a function is lazy set-up, unless it is a closure over a tracer."""
    if type(write.value) not in (v.Function, v.Partial, v.Bound):
        return False
    frame = write.frame
    if type(write.value) is not v.Function or write.value.parent is not frame:
        return True
    tracers = [
        name
        for name, value in zip(frame.code.parameter_names, frame.arguments, strict=False)
        if ops.get_trace_level(value) > 0
    ]
    return not mentions_name(write.value.node, set(tracers) - write.value.node.local_names)


def _is_undone(write: Write, chain: list[InternalCall]) -> bool:
    """Caches and context managers change state on purpose, and leave results alone."""
    return is_restored(write) or any(
        frame.code.name in ("__enter__", "__exit__")
        or (frame.function is not None and frame.function.manages_state)
        for frame in (write.frame, *(call_edge.callee for call_edge in chain))
    )


def _is_bookkeeping(project: Project, write: Write, chain: list[InternalCall]) -> bool:
    """Deep inside a library, a write that stores no array and counts nothing is lazy set-up."""
    is_setup = is_traced_for_setup(project, write)
    if ops.get_trace_level(write.value) > 0:
        return is_setup and type(write.owner) is v.Container
    if (
        len(chain) > 1
        and type(write.node) is ir.Attribute
        and not _is_read(project, write.node.name)
    ):
        return True
    return is_bookkeeping_name(ir.unparse(write.node)) or (
        (len(chain) > 2 or is_setup) and not is_accumulation(write)
    )


def _is_read(project: Project, attribute: str) -> bool:
    """Whether running code reads an attribute for more than its own update."""
    frames = {
        frame.code: frame for frame in project.frames if not _is_unused_getter(project, frame)
    }
    return any(reads_attribute(frame, attribute) for frame in frames.values())


def _is_unused_getter(project: Project, frame: Frame) -> bool:
    is_getter = frame.function is not None and frame.function.binding == "property"
    return is_getter and frame not in project.get_callers()
