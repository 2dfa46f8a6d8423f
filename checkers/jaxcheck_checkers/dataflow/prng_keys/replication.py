"""Keys that every device of a `pmap` or `shard_map` gets a copy of."""

from collections.abc import Iterator

from jaxcheck_checkers.dataflow.call_graph import list_reachable_frames
from jaxcheck_checkers.dataflow.prng_keys.analysis import get_summary
from jaxcheck_checkers.dataflow.prng_keys.uses import DRAW, KEY_CREATION, REORDERING, SPLIT
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import list_argument_sources
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, InternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.functions import get_parameter_names
from jaxcheck_checkers.library_specs.randomness import KEY_NON_DRAWS
from jaxcheck_checkers.name_heuristics import is_setup_function

_REPLICATORS = ("replicate", "device_put_replicated")


def iter_replicated_draws(project: Project) -> Iterator[tuple[ExternalCall, InternalCall, str]]:
    """Yield each draw from such a key, with the mapped call and the key's parameter."""
    for call_edge in [*project.events(InternalCall), *project.roots]:
        callee = call_edge.callee
        if (
            not call_edge.via.endswith(("pmap", "shard_map"))
            or is_setup_function(callee.code.name)
            or not project.reaches(call_edge)
        ):
            continue
        calls = [
            call
            for frame in list_reachable_frames([callee])
            for call in frame.list_events(ExternalCall)
            if not call.scope.guards & Guard.DEAD
        ]
        summary = get_summary(project, callee)
        if summary is None or any(call.name == "jax.lax.axis_index" for call in calls):
            continue
        draws = [
            call
            for call in calls
            if call.name.startswith("jax.random.")
            and call.name not in KEY_NON_DRAWS
            and call.name not in REORDERING
        ]
        consumed = {
            term.parts[0]
            for term, use in summary.uses
            if term.kind == "parameter" and use.kind in (DRAW, SPLIT)
        }
        keys = {term for term, use in summary.uses if use.kind != KEY_CREATION}
        for name in _list_replicated_parameters(call_edge):
            if draws and name in consumed and len(keys) == 1:
                yield draws[0], call_edge, name


def _list_replicated_parameters(call_edge: InternalCall) -> list[str]:
    wrapper, node = call_edge.wrapper, call_edge.node
    names = get_parameter_names(wrapper.target) if wrapper else None
    if not wrapper or names is None:
        return []
    axes = (
        ops.get_known_items(
            wrapper.keywords.get("in_axes") or wrapper.keywords.get("in_specs") or v.UNKNOWN
        )
        or ()
    )
    replicated = [
        name
        for name, axis in zip(names, axes, strict=False)
        if axis == v.NONE
        or (
            type(axis) is v.ExternalObject
            and axis.name.endswith((".PartitionSpec", ".P"))
            and not axis.arguments.values()
        )
    ]
    for name, argument in zip(names, node.arguments if type(node) is ir.Call else (), strict=False):
        sources = [
            source
            for source in list_argument_sources(call_edge.frame, [argument])
            if type(source) is not ir.Name
        ]
        if sources and all(ir.get_last_name(source) in _REPLICATORS for source in sources):
            replicated.append(name)
    return replicated
