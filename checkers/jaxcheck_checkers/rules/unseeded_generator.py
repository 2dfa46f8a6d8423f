from collections.abc import Iterator

from msgspec.structs import replace

from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.dataflow.rng_calls import is_absent
from jaxcheck_checkers.dataflow.rng_streams import list_processes
from jaxcheck_checkers.dataflow.syntax_queries import (
    classify_draw_use,
    find_defaulted_parameter,
    iter_tests,
    list_assigned_names,
    list_statement_words,
    mentions_name,
)
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, Write
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Mitigation, SourceLocation, Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.rules import rule

_SEEDED_SPACE = "seeded action_space"


@rule("E7925", "unseeded-generator")
def check_unseeded_generator(project: Project) -> Iterator[Violation | Mitigation]:
    """A generator or Gymnasium environment is used without a seed.

    It takes one from the operating system, whatever the global seeds are. So do an albumentations
    `Compose` and the environment of a Stable-Baselines3 algorithm. `reset(seed=...)` does not seed
    an environment's `action_space`. A library's `seed=None` parameter is fine, and so is a bare
    `torch.Generator()`, whose seed is fixed.

    Bad:

        import numpy as np

        noise = np.random.default_rng().normal(size=3)

    Good:

        import numpy as np

        noise = np.random.default_rng(0).normal(size=3)
    """
    seeded = _find_seeded_objects(project)
    # Seeding one generator from a line shows the intent for all that the line makes.
    locations = {
        (owner.location, part)
        for owner, part in seeded
        if type(owner) is v.ExternalObject and owner.node
    }
    for location, part in locations:
        yield Mitigation(location, _get_token(location, part))
    for call in project.calls({*tables.GENERATORS, tables.AUGMENTATION_PIPELINE}):
        if (
            _lacks_seed(project, call)
            and _is_used(project, call)
            and not _is_fallback(call)
            and not _is_replaced(project, call)
        ):
            yield Violation(
                call.location,
                f"`{call.callee_text}` gets no seed, so its numbers differ in each run, whatever"
                " else is seeded",
                "pass it a seed",
                is_note=bool(classify_draw_use(call)),
                dropped_by=_get_token(call.location, ""),
            )
    is_any_seeded = bool(seeded) or any(
        "seed" in call.arguments.keywords for call in project.events(ExternalCall)
    )
    for call in project.iter_reachable(project.calls(tables.STABLE_BASELINES_ALGORITHMS)):
        if is_absent(call.get_argument(None, "seed")) and not is_any_seeded:
            yield Violation(
                call.location,
                f"`{call.callee_text}` gets no seed, so its environment's episodes differ in each"
                " run, whatever else is seeded",
                "pass it `seed=`",
            )
    yield from _check_unresolved_action_spaces(project, seeded)
    # A library's `__main__` block that keeps no result only tries the code out.
    is_smoke_test = bool(project.index.importers.get(project.module.key)) and any(
        not process.keeps_results for process in project.get_analysis(list_processes)
    )
    yield from (
        replace(violation, is_note=is_smoke_test)
        for violation in _check_environments(project, seeded)
    )


def _get_token(location: SourceLocation, part: str) -> str:
    return f"seeded {location.line}:{location.column} {part}"


def _lacks_seed(project: Project, call: ExternalCall) -> bool:
    index = None if call.name == tables.AUGMENTATION_PIPELINE else 0
    if index is None and not _may_augment_randomly(call):
        return False
    seed = call.get_argument(index, "seed", "x", "entropy", "bit_generator")
    if type(seed) is v.ExternalObject and seed.name in tables.BIT_GENERATORS and seed.node:
        return is_absent(seed.arguments.get(0, "seed", "entropy"))
    if seed != v.NONE:
        return seed is None
    # `default_rng(seed)` leaves the choice to the caller, unless the script itself is the only one.
    is_in_script = (
        project.entry_point.main is not None
        and call.frame.module is project.module
        and not project.index.importers.get(project.module.key)
    )
    has_one_context = sum(other.node is call.node for other in project.calls([call.name])) == 1
    return None in ir.list_literal_arguments(call.node) or (is_in_script and has_one_context)


def _is_used(project: Project, call: ExternalCall) -> bool:
    """A parameter's default, like `seed=None`, counts only once a caller leaves it in place."""
    if find_defaulted_parameter(call):
        return any(call.result in frame.arguments for frame in project.frames)
    return project.reaches(call)


def _may_augment_randomly(pipeline: ExternalCall) -> bool:
    steps = ops.get_known_items(pipeline.get_argument(0, "transforms") or v.UNKNOWN)
    return steps is None or any(
        type(option) is not v.ExternalObject or option.name not in tables.FIXED_AUGMENTATIONS
        for step in steps
        for option in ops.get_alternatives(step)
    )


def _is_fallback(call: ExternalCall) -> bool:
    """Recognise `rng or default_rng()` and `if rng is None:`, which are `seed=None` spelled out."""
    if call.scope.guards & Guard.SEED_TEST:
        return True
    tests = list(iter_tests(call.scope)) if call.name in tables.GENERATORS else []
    return any(mentions_name(test, call.frame.code.parameter_names) for test in tests)


def _is_replaced(project: Project, call: ExternalCall) -> bool:
    """Whether it is stored in an attribute that is given a seeded generator elsewhere."""
    names = list_assigned_names(call)
    return any(
        write.key in names
        and write.owner is not None
        and write.frame.module is call.frame.module
        and type(write.value) is v.ExternalObject
        and write.value.name in tables.GENERATORS
        and bool(write.value.arguments.values())
        for write in project.events(Write)
    )


def _find_seeded_objects(project: Project) -> set[tuple[v.Value | None, str]]:
    """Return the objects, and parts of them, that are given a seed or a state."""
    seeded = set()
    for call in project.calls(
        methods=["seed", "set_state", "setstate", "reset", "set_random_seed"]
    ):
        seed = call.get_argument(None if call.method == "reset" else 0, "seed", "a")
        if "observation_space" not in call.name and not is_absent(seed):
            seeded.add((call.receiver, _get_part(call)))
    for write in project.events(Write):
        if write.key == "state" and type(write.owner) is v.Member:
            seeded.add((write.owner.owner, ""))
    return seeded


def _get_part(call: ExternalCall) -> str:
    return (
        "action_space" if "action_space" in call.name or "action_space" in call.callee_text else ""
    )


def _check_environments(
    project: Project, seeded: set[tuple[v.Value | None, str]]
) -> Iterator[Violation]:
    # A seed given to an object that was not followed may be this environment's.
    unresolved = {part for owner, part in seeded if type(owner) is not v.ExternalObject}
    handled = set(seeded)
    for call in project.iter_reachable(project.calls(methods=["sample", "reset"])):
        environment, part = call.receiver, _get_part(call)
        if (
            type(environment) is not v.ExternalObject
            or environment.name not in tables.ENVIRONMENT_MAKERS
        ):
            continue
        if (environment, part) in handled or part in unresolved:
            continue
        if call.method == "sample" and part and "single" not in call.name:
            if classify_draw_use(call) != "unused" and not _is_example_input(call):
                handled.add((environment, part))
                is_script = project.entry_point.is_script
                yield replace(
                    _create_space_violation(call), dropped_by="" if is_script else _SEEDED_SPACE
                )
        elif call.method == "reset" and (
            call.location.path == environment.location.path or call.frame.code.name == "reset"
        ):
            handled.add((environment, part))
            message = (
                f"{quote_node(call.receiver_node)} is never seeded, so its episodes differ in"
                " each run"
            )
            yield Violation(
                call.location,
                message,
                "pass `seed=` to the first `reset`",
                dropped_by=_get_token(environment.location, part),
            )


def _check_unresolved_action_spaces(
    project: Project, seeded: set[tuple[v.Value | None, str]]
) -> Iterator[Violation | Mitigation]:
    """Code that seeds the global streams may get its environment from a factory that is unknown."""
    if any(part for _, part in seeded):
        yield from project.mitigate_in_all_modules(_SEEDED_SPACE)
    elif any(project.calls(tables.SEEDERS)):
        for call in project.iter_reachable(project.calls(methods=["sample"])):
            is_unresolved = (
                call.name[0] == "." and ir.get_last_name(call.receiver_node) == "action_space"
            )
            if is_unresolved and any(
                link.scope.list_loops() for link in [*project.find_call_path(call.frame), call]
            ):
                yield replace(_create_space_violation(call), dropped_by=_SEEDED_SPACE)


def _is_example_input(call: ExternalCall) -> bool:
    """A random action beside a random observation only gives a network its shapes."""
    return "observation_space" in list_statement_words(call)


def _create_space_violation(call: ExternalCall) -> Violation:
    space = ir.unparse(call.receiver_node)
    message = (
        f"`{space}` is never seeded, not even by `reset(seed=...)`, so its samples differ in each"
        " run"
    )
    return Violation(call.location, message, f"call `{space}.seed(seed)`")
