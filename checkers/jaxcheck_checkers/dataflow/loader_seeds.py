"""How a DataLoader's workers and samplers come to repeat their numbers."""

from collections import defaultdict
from collections.abc import Iterator

from jaxcheck_checkers.dataflow.call_graph import list_reachable_frames
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_calls import get_seeded_streams, is_absent
from jaxcheck_checkers.dataflow.syntax_queries import walk_body
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, InternalCall, Iterate
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.functions import unwrap_function
from jaxcheck_checkers.library_models.torch_data import has_workers
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.name_heuristics import is_epoch_name, is_evaluation_name

_EPOCH_SETTERS = parse_name_set("lightning pytorch_lightning accelerate transformers ignite")
_GENERATORS = {*tables.GENERATORS, "torch.Generator"}


def _iter_worker_calls(project: Project) -> Iterator[tuple[ExternalCall, list[InternalCall]]]:
    """Yield each DataLoader that may have workers, with the calls that they make."""
    loaders = [
        call
        for call in project.calls([tables.DATA_LOADER])
        if type(call.get_argument(5, "num_workers")) is v.Option
        or (type(call.result) is v.ExternalObject and has_workers(call.result))
    ]
    by_loader: dict[SourceLocation | None, list[InternalCall]] = defaultdict(list)
    for call_edge in [*project.events(InternalCall), *project.roots] if loaders else ():
        if call_edge.origin and project.reaches(call_edge):
            by_loader[call_edge.origin].append(call_edge)
    for loader in loaders:
        yield loader, by_loader[loader.location]


def iter_copied_generators(project: Project) -> Iterator[tuple[v.ExternalObject, ExternalCall]]:
    for loader, call_edges in _iter_worker_calls(project):
        if not is_absent(loader.get_argument(None, "worker_init_fn")):
            continue
        frames = list_reachable_frames(call_edge.callee for call_edge in call_edges)
        calls = [call for frame in frames for call in frame.list_events(ExternalCall)]
        renewed = {call.result for call in calls} | {
            call.receiver for call in calls if call.method in ("seed", "manual_seed")
        }
        for call in calls:
            is_method = call.method in tables.GENERATOR_METHODS
            generator = (
                call.direct_receiver if is_method else call.arguments.keywords.get("generator")
            )
            if (
                type(generator) is v.ExternalObject
                and generator.name in _GENERATORS
                and generator.node
                and generator not in renewed
            ):
                yield generator, loader


def iter_constant_worker_seeds(project: Project) -> Iterator[tuple[ExternalCall, ExternalCall]]:
    """Yield the seeds that are made of the worker's id and of settings, with no call."""
    for loader, call_edges in _iter_worker_calls(project):
        start = unwrap_function(loader.get_argument(None, "worker_init_fn") or v.UNKNOWN)
        if not start or loader.get_argument(None, "persistent_workers") not in (None, v.FALSE):
            continue
        for frame in (
            call_edge.callee for call_edge in call_edges if call_edge.callee.code is start.node
        ):
            calls = frame.list_events(ExternalCall)
            mentions_epoch = any(is_epoch_name(ir.get_last_name(node)) for node in walk_body(frame))
            if all(map(get_seeded_streams, calls)) and not mentions_epoch:
                yield from ((call, loader) for call in calls)


def sets_epoch_on_unknown_sampler(project: Project) -> bool:
    return any(
        type(call.receiver) is not v.ExternalObject
        or call.receiver.name != tables.DISTRIBUTED_SAMPLER
        for call in project.calls(methods=["set_epoch"])
    )


def iter_samplers_without_epoch(project: Project) -> Iterator[ExternalCall]:
    for call in project.iter_reachable(project.calls([tables.DISTRIBUTED_SAMPLER])):
        if call.get_argument(3, "shuffle") not in (None, v.TRUE) or not _EPOCH_SETTERS.isdisjoint(
            call.frame.module.libraries | project.module.libraries
        ):
            continue
        if any(setter.receiver is call.result for setter in project.calls(methods=["set_epoch"])):
            continue
        iterations = project.iter_reachable(
            event for event in project.events(Iterate) if event.source is call.result
        )
        if any(_is_in_training_loop(project, event) for event in iterations):
            yield call


def _is_in_training_loop(project: Project, event: Event) -> bool:
    path: list[Event] = [*project.find_call_path(event.frame), event]
    is_evaluation = any(
        is_evaluation_name(name)
        for link in path
        for name in (link.frame.code.name, ir.get_last_name(link.node))
    )
    return not is_evaluation and any(link.scope.list_loops() for link in path)
