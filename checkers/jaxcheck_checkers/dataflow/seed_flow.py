"""Where a script's seed option goes, and what a literal or a shared seed decides instead."""

import re
from collections.abc import Iterator
from typing import cast

from jaxcheck_checkers.dataflow import rng_calls
from jaxcheck_checkers.dataflow.call_graph import list_loop_events
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_calls import iter_seed_uses
from jaxcheck_checkers.dataflow.rng_streams import Process, Step, list_processes
from jaxcheck_checkers.dataflow.syntax_queries import is_read_outside_output, mentions_name
from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeclareSeed, ExternalCall, InternalCall, Iterate
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.host_effects import LOG_METHODS, OUTPUT_METHODS
from jaxcheck_checkers.name_heuristics import is_evaluation_name, is_run_seed_name

# They show or store what they are given, and seed nothing with it.
_RECORDERS = (
    "print",
    "vars",
    "dict",
    "wandb.",
    "json.",
    "yaml.",
    "logging.",
    "absl.logging.",
    "pprint.",
    "os.",
    "pathlib.",
    "torch.save",
    "pickle.",
    "argparse.",
    "absl.flags.",
    "click.",
    "<",
)
_MAX_DEPTH = 3
_DISTRIBUTED_STRATEGY = re.compile(r"(?i)ddp|fsdp|deepspeed")
_DISTRIBUTED_CALLS = (
    "torch.distributed.init_process_group",
    "torch.nn.parallel.DistributedDataParallel",
)


def _holds_seed(value: v.Value | None, depth: int = 0) -> bool:
    if isinstance(value, v.Object):
        return depth < _MAX_DEPTH and any(
            _holds_seed(part, depth + 1) for part in value.fields.values()
        )
    if type(value) is v.Tuple or type(value) is v.OneOf:
        parts = value.items if type(value) is v.Tuple else ops.get_alternatives(value)
        return any(_holds_seed(part, depth) for part in parts)
    if type(value) is v.Partial:
        return any(
            _holds_seed(part, depth) for part in (*value.positional, *dict(value.keywords).values())
        )
    return seed_provenance.has_seed_option(value) or value == v.External("absl.flags.FLAGS")


def iter_unused_options(project: Project) -> Iterator[DeclareSeed]:
    """Yield the script's seed options, if they can reach no seed and no unresolved code."""
    declarations = project.events(DeclareSeed)
    if not declarations or any(
        not seed_provenance.is_literal_seed(seed) for _, seed in iter_seed_uses(project)
    ):
        return
    for call in project.events(ExternalCall):
        is_recorder = call.name.startswith(
            _RECORDERS
        ) or call.method in LOG_METHODS | OUTPUT_METHODS | {"write", "add_text"}
        if not is_recorder and any(map(_holds_seed, call.arguments.values())):
            return
        if call.name in tables.TRAINERS or rng_calls.get_presumed_streams(call):
            return
    # The analysis may have lost the option on its way, as in `Config(**vars(args))`.
    names = {declaration.name for declaration in declarations}
    if any(is_read_outside_output(frame, names) for frame in project.frames):
        return
    has_draws = any(
        step.draw for process in project.get_analysis(list_processes) for step in process.steps
    )
    if has_draws or any(iter_seed_uses(project)):
        yield from declarations


def iter_dropped_arguments(project: Project) -> Iterator[tuple[InternalCall, ir.Parameter]]:
    """Yield each call that passes the seed option to a parameter that its function never reads.

    A method or a callee out of several may have the parameter only to fit an interface.
    """
    for call_edge in project.events(InternalCall):
        callee = call_edge.callee
        for parameter, value in zip(callee.code.parameters, callee.arguments, strict=False):
            if (
                is_run_seed_name(parameter.name)
                and type(value) in (v.Option, v.Derived)
                and seed_provenance.has_seed_option(value)
                and callee.function
                and not callee.function.owner
                and project.reaches(call_edge, Guard.GUESSED)
                and not mentions_name(callee.code, (parameter.name, "locals", "vars"))
            ):
                yield call_edge, parameter


def iter_overriding_literals(project: Project) -> Iterator[tuple[ExternalCall, ExternalCall, str]]:
    """Yield each literal seed, with the use of the option that it overrides and what it decides."""
    option_use = next(
        (call for call, seed in iter_seed_uses(project) if seed_provenance.has_seed_option(seed)),
        None,
    )
    if option_use is None:
        return
    for process in project.get_analysis(list_processes):
        if process.is_training:
            yield from (
                (cast(ExternalCall, step.event), option_use, affected)
                for step, affected in _iter_overriding_steps(process)
            )
            for call, seed in _iter_loader_seeds(project, process):
                if not seed_provenance.get_sources(seed) & ~seed_provenance.RANK:
                    yield call, option_use, "order of the data"


def _iter_overriding_steps(process: Process) -> Iterator[tuple[Step, str]]:
    follows_option, literal = False, None
    for step in process.steps:
        if step.stream != tables.TORCH or step.is_in_worker:
            continue
        if not step.draw:
            is_literal = step.seed is not None and seed_provenance.is_literal_seed(step.seed)
            is_fallback = any(
                link.scope.guards & (Guard.SEED_TEST | Guard.FLAG) for link in step.path
            )
            literal = step if is_literal and follows_option and not is_fallback else None
            follows_option |= seed_provenance.has_seed_option(step.seed)
        elif literal and literal.can_precede(step) and not _is_forked(literal):
            if (
                step.draw.kind == rng_calls.INITIALIZER
                and step.event.frame is not literal.event.frame
            ):
                yield literal, "initial weights"
            elif type(step.event) is Iterate:
                yield literal, "order of the data"


def _is_forked(seed: Step) -> bool:
    calls = (call for link in seed.path for call in link.frame.list_events(ExternalCall))
    return any("fork_rng" in call.name or call.name in tables.STATE_RESTORERS for call in calls)


def _iter_loader_seeds(
    project: Project, process: Process
) -> Iterator[tuple[ExternalCall, v.Value]]:
    """Yield the calls that seed the generator of a DataLoader that may shuffle."""
    generators = [
        call.arguments.keywords["generator"]
        for call in project.iter_reachable(
            project.calls([tables.DATA_LOADER, *tables.RANDOM_SAMPLERS])
        )
        if "generator" in call.arguments.keywords
        and (
            call.name != tables.DATA_LOADER
            or call.get_argument(2, "shuffle") not in (None, v.FALSE)
        )
        and call.frame in process.frames
    ]
    yield from (
        (call, seed) for call, seed in iter_seed_uses(project) if call.receiver in generators
    )


def _is_same_on_all_ranks(seed: v.Value | None) -> bool:
    return (
        seed_provenance.is_steady(seed)
        and not seed_provenance.get_sources(seed) & seed_provenance.RANK
    )


def iter_shared_rank_draws(project: Project) -> Iterator[tuple[Step, Step]]:
    """Yield each seed that all ranks share, with a draw of noise or augmentation from it."""
    if not _is_distributed(project):
        return
    for process in project.get_analysis(list_processes):
        for stream in tables.STREAMS if process.is_training else ():
            seeds = process.list_seeds(stream)
            if seeds and all(
                _is_same_on_all_ranks(seed.seed) and not _has_flag(seed, "device_specific")
                for seed in seeds
            ):
                # Lightning's `workers=True` adds the rank to the seed of each DataLoader worker.
                seeds_workers = any(_has_flag(seed, "workers") for seed in seeds)
                draws = [
                    step
                    for step in process.iter_result_draws(stream)
                    if _is_training_noise(step)
                    and not process.is_doubtful(step)
                    and not (step.is_in_worker and seeds_workers)
                ]
                if draws:
                    yield seeds[-1], min(draws, key=lambda step: step.is_in_worker)


def _is_distributed(project: Project) -> bool:
    """Whether the script starts a process group, or gives Lightning a distributed strategy."""
    strategies = (
        ops.get_default(call.get_argument(None, "strategy") or v.UNKNOWN)
        for call in project.iter_reachable(project.calls(["lightning.Trainer", "lightning.Fabric"]))
    )
    return any(project.iter_reachable(project.calls(_DISTRIBUTED_CALLS))) or any(
        _DISTRIBUTED_STRATEGY.search(
            strategy.name if type(strategy) is v.ExternalObject else str(ops.get_constant(strategy))
        )
        for strategy in strategies
    )


def _has_flag(seed: Step, name: str) -> bool:
    """Whether the second parameter of a library's seeding helper is `name`, and may be true."""
    call = seed.event
    return (
        type(call) is ExternalCall
        and tables.SEEDER_FLAGS.get(call.name) == name
        and call.get_argument(1, name) not in (None, v.FALSE)
    )


def _is_training_noise(step: Step) -> bool:
    """A scalar, such as the size of this step's images, is often meant to agree between ranks."""
    event = step.event
    if (
        type(event) is not ExternalCall
        or not step.draw
        or step.draw.kind in (rng_calls.INITIALIZER, rng_calls.DROPOUT)
    ):
        return False
    if any(is_evaluation_name(link.frame.code.name) for link in step.path):
        return False
    is_noise = (
        step.draw.kind == rng_calls.EXPLICIT
        and type(event.result) is not v.Entropy
        and not event.name.endswith(("randperm", "shuffle", "permutation", "sample", "choice"))
    )
    return step.is_in_worker or (is_noise and any(_is_training_loop(link) for link in step.path))


def _is_training_loop(event: Event) -> bool:
    return event.frame.code.name == "training_step" or any(
        type(call) is ExternalCall and call.method == "backward"
        for loop in event.scope.list_loops()[:1]
        for call in list_loop_events(event.frame, loop)
    )


def iter_shared_loader_seeds(project: Project) -> Iterator[ExternalCall]:
    """Yield the seeds, equal on all ranks, of loaders with workers and a `DistributedSampler`."""
    generators = [
        call.arguments.keywords["generator"]
        for call in project.iter_reachable(project.events(ExternalCall))
        if "generator" in call.arguments.keywords
        and call.arguments.keywords.get("num_workers") not in (None, v.Constant(0))
        and any(
            type(sampler) is v.ExternalObject and sampler.name == tables.DISTRIBUTED_SAMPLER
            for sampler in ops.get_alternatives(call.arguments.keywords.get("sampler", v.NONE))
        )
    ]
    yield from (
        call
        for call, seed in iter_seed_uses(project)
        if call.receiver in generators and _is_same_on_all_ranks(seed)
    )
