"""Seeds that are set again and again to the same value."""

from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import cast

from msgspec import Struct

from jaxcheck_checkers.dataflow.call_graph import (
    is_step_loop,
    list_loop_events,
)
from jaxcheck_checkers.dataflow.project import Project, format_function_name
from jaxcheck_checkers.dataflow.rng_calls import INITIALIZER, classify_draw, get_seed_argument
from jaxcheck_checkers.dataflow.syntax_queries import is_loop_invariant
from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import Scope
from jaxcheck_checkers.domain.events import SPAWN, WORKER, ExternalCall, InternalCall
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.aliases import qualify_names

_PER_STEP_METHODS = ("__getitem__", "forward", "training_step")
_SPLITTERS = qualify_names(
    "sklearn", "model_selection.train_test_split utils.shuffle utils.resample"
)
_MAX_CALLER_COUNT = 50
_SAME_NUMBERS = "sets the same seed on every iteration of the loop, so each draws the same numbers"


class RepeatedSeed(Struct):
    event: Event
    effect: str  # completes a sentence about the event
    help: str
    loop: SourceLocation | None = None


def iter_repeated_seeds(project: Project) -> Iterator[RepeatedSeed]:
    for call in project.iter_reachable(project.calls(tables.SEEDERS)):
        yield from _check_global_seed(project, call)
    for call in project.iter_reachable(project.calls(tables.GENERATORS)):
        loop = _get_step_loop(call)
        if loop and _is_invariant(call, loop) and _repeats_one_run(call, loop, None):
            yield RepeatedSeed(call, _SAME_NUMBERS, "build the generator once, before the loop")
    for call in project.iter_reachable(project.calls(_SPLITTERS)):
        loop = _get_step_loop(call)
        is_steady = seed_provenance.is_steady(call.get_argument(None, "random_state"))
        if (
            loop
            and is_steady
            and type(call.node) is ir.Call
            and type(loop.node) is ir.Loop
            and ir.get_last_name(loop.node.source) == "range"
        ):
            arguments = [*call.node.arguments, *call.node.keywords.values(), *call.node.spread]
            if all(is_loop_invariant(node, loop.node) for node in arguments):
                effect = (
                    "gets the same data and `random_state` on every iteration, so every fold is"
                    " the same"
                )
                yield RepeatedSeed(
                    call, effect, "add the fold's number to the seed, or use `KFold`"
                )
    yield from _iter_fresh_generators(project)


def _get_step_loop(event: Event) -> Scope | None:
    """Return the loop over steps that runs `event` on every iteration, if there is one."""
    loops = event.scope.list_loops()
    is_direct = bool(loops) and event.scope.parent is loops[0].parent
    return (
        loops[0]
        if is_direct
        and isinstance(loops[0].node, ir.Loop | ir.Clause)
        and is_step_loop(loops[0].node)
        else None
    )


def _is_invariant(call: ExternalCall, loop: Scope) -> bool:
    seed, node = get_seed_argument(call), call.get_argument_node(0)
    is_variable = (
        seed is v.UNKNOWN
        and type(node) is ir.Name
        and isinstance(loop.node, ir.Loop)
        and is_loop_invariant(node, loop.node)
    )
    return is_variable or seed_provenance.is_steady(seed)


def _check_global_seed(project: Project, call: ExternalCall) -> Iterator[RepeatedSeed]:
    streams, own_loop = tables.SEEDERS[call.name], _get_step_loop(call)
    if own_loop and _is_invariant(call, own_loop) and _repeats_one_run(call, own_loop, streams):
        yield RepeatedSeed(call, _SAME_NUMBERS, "seed once, before the loop")
        return
    if not seed_provenance.is_steady(get_seed_argument(call)):
        return
    later = call.frame.events[call.frame.events.index(call) :]
    if (
        call.frame.code.name in _PER_STEP_METHODS
        and call.scope.is_unconditional()
        and _has_draw(later, streams)
    ):
        effect = (
            f"sets the same seed on every call of {format_function_name(call.frame)}, so each"
            " call draws the same numbers"
        )
        yield RepeatedSeed(call, effect, "seed once, at the start of the script")
    callers = _list_callers(project, call)
    for event, is_always_run in callers[1:]:
        if (
            is_always_run
            and (loop := _get_step_loop(event))
            and _repeats_one_run(event, loop, streams)
        ):
            yield RepeatedSeed(event, _SAME_NUMBERS, "seed once, before the loop")
            return
    for event, _ in callers:
        for loop in event.scope.list_loops():
            if isinstance(loop.node, ir.Loop) and _resets_training(event, loop, streams):
                effect = (
                    "reseeds the global stream during training, so the steps after each call"
                    " repeat their numbers"
                )
                help_text = (
                    "draw from a generator of its own, or restore the state with"
                    " `torch.random.fork_rng`"
                )
                yield RepeatedSeed(call, effect, help_text, event.frame.locate(loop.node))
                return


def _list_callers(project: Project, call: Event) -> list[tuple[Event, bool]]:
    """Return a call and those that lead to it, each with whether it always gets there."""
    callers = [(call, True)]
    for event, is_always_run in callers:
        if len(callers) < _MAX_CALLER_COUNT:
            call_edges = project.iter_reachable(project.get_callers().get(event.frame, ()))
            callers += [
                (call_edge, is_always_run and event.scope.is_unconditional())
                for call_edge in call_edges
                if call_edge.via not in (WORKER, SPAWN)
            ]
    return callers


def _has_draw(events: list[Event], streams: Collection[str]) -> bool:
    return any(draw.stream in streams for event in events if (draw := classify_draw(event)))


def _is_one_run(events: list[Event]) -> bool:
    """An iteration that builds a new model is a run of its own. A restored state is no reseed."""
    return not any(
        (
            type(event) is ExternalCall
            and (
                event.name in tables.STATE_RESTORERS
                or "fork_rng" in event.name
                or _builds_optimizer(event)
            )
        )
        or ((draw := classify_draw(event)) is not None and draw.kind == INITIALIZER)
        for event in events
    )


def _builds_optimizer(call: ExternalCall) -> bool:
    return call.name.rpartition(".")[0] == "torch.optim" and not call.method


def _repeats_one_run(seed: Event, loop: Scope, streams: Collection[str] | None) -> bool:
    """Whether each iteration draws from `streams`, or from the generator that `seed` returns."""
    events = list_loop_events(seed.frame, loop)
    if streams is not None:
        return _has_draw(events, streams) and _is_one_run(events)
    generator = cast(ExternalCall, seed).result
    return _is_one_run(events) and any(
        type(event) is ExternalCall
        and event.direct_receiver is generator
        and event.frame is seed.frame
        for event in events
    )


def _resets_training(seed: Event, loop: Scope, streams: Collection[str]) -> bool:
    """Whether the rest of the loop trains on draws from the stream that `seed` resets."""
    tests = takewhile(lambda scope: scope is not loop, seed.scope.chain())
    is_once = any(
        type(test := getattr(scope.node, "test", None)) is ir.Compare
        and test.operator in ("Eq", "Is")
        and type(test.left) is not ir.Operation
        for scope in tests
    )
    others = list_loop_events(seed.frame, loop, seed)
    trains = any(type(event) is ExternalCall and event.method == "backward" for event in others)
    return (
        trains
        and not is_once
        and _has_draw(others, streams)
        and _is_one_run(list_loop_events(seed.frame, loop))
    )


def _iter_fresh_generators(project: Project) -> Iterator[RepeatedSeed]:
    """A new `torch.Generator` always has the same seed."""
    for creation in project.iter_reachable(project.calls(["torch.Generator"])):
        users = [
            call
            for call in creation.frame.list_events(ExternalCall)
            if not call.scope.guards & Guard.DEAD
            and (call.receiver is creation.result or creation.result in call.arguments.values())
        ]
        is_unseeded = bool(users) and all(call.name in tables.EXPLICIT_DRAWS for call in users)
        is_passed_on = any(
            creation.result in call_edge.callee.arguments
            for call_edge in creation.frame.list_events(InternalCall)
        )
        is_repeated = creation.frame.code.name in _PER_STEP_METHODS or any(
            event.scope.list_loops() for event, _ in _list_callers(project, creation)
        )
        if is_unseeded and is_repeated and not is_passed_on:
            effect = "always starts from the same seed, so each call draws the same numbers"
            yield RepeatedSeed(
                creation, effect, "build the generator once, or use the global stream"
            )
