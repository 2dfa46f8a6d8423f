from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_streams import Process, Step, list_processes
from jaxcheck_checkers.dataflow.syntax_queries import iter_shown_names
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.host_effects import LOG_METHODS, OUTPUT_CALLS
from jaxcheck_checkers.rules import rule


@rule("E7923", "missing-seed")
def check_missing_seed(project: Project) -> Iterator[Violation]:
    """A script draws from a global stream that nothing seeds.

    Each run then starts from different numbers. Draws include the implicit ones: layer
    initialisation, dropout, a shuffling DataLoader, `tf.data` and Hugging Face shuffles,
    `train_test_split` and `DataFrame.sample`. A spawned worker inherits no seed, and `if seed:`
    skips a seed of 0. Only a draw that can reach a result counts: not a retry delay, a shape check,
    a seed drawn because the user gave none, or initial weights that a checkpoint replaces. A run's
    name and a smoke test give notes. Libraries are not reported.

    Bad:

        import torch

        model = torch.nn.Linear(4, 1)
        print(model(torch.ones(4)))

    Good:

        import torch

        torch.manual_seed(0)
        model = torch.nn.Linear(4, 1)
        print(model(torch.ones(4)))
    """
    for process in project.get_analysis(list_processes):
        is_reported = False
        for stream in tables.STREAMS:
            if not process.list_seeds(stream) and (step := process.find_first_draw(stream)):
                is_reported = True
                yield from _check_draw(project, process, step)
        skipped = [step for step in process.steps if step.is_skipped and step.seed]
        # The draws may be in code that only a configuration names.
        if (
            skipped
            and process.is_training
            and not is_reported
            and not process.list_seeds(skipped[0].stream)
        ):
            yield Violation(
                process.get_script_location(skipped[0]),
                "seeding is skipped when the seed is 0, so such runs differ",
                "test `seed is not None`",
                (Related(skipped[0].event.location, "skipped, because 0 is false"),),
                details={"stream": skipped[0].stream, "cause": "skipped"},
            )


def _check_draw(project: Project, process: Process, step: Step) -> Iterator[Violation]:
    assert step.draw
    is_note = process.is_doubtful(step)
    if not process.keeps_results and project.entry_point.main and step.stream == tables.TORCH:
        if not _prints_values(process):
            return
        # A module that defines a network often tries it out in its `__main__` block.
        is_note |= bool(project.index.importers.get(project.module.key)) or project.defines_layers()
    title, seed = tables.STREAM_TITLES[step.stream], f"`{tables.SEED_CALLS[step.stream]}(seed)`"
    location = process.get_script_location(step)
    related = (
        []
        if location == step.event.location
        else [Related(step.event.location, "first drawn here")]
    )
    skipped = [other for other in process.steps if other.stream == step.stream and not other.draw]
    if skipped:
        reason, help_text = "whose seeding is skipped when the seed is 0", "test `seed is not None`"
        related.append(Related(skipped[0].event.location, "skipped, because 0 is false"))
    elif process.spawn:
        reason, help_text = (
            "which nothing seeds in the spawned worker",
            f"call {seed} in the worker",
        )
        related.append(Related(process.spawn.location, "a spawned process inherits no seed"))
    else:
        reason, help_text = "which nothing seeds", f"call {seed} at the start of the script"
    message = f"{step.draw.what} draws from {title} global stream, {reason}, so each run differs"
    cause = "skipped" if skipped else "spawn" if process.spawn else "absent"
    # A baseline may hold this finding at any of the stream's draws.
    lines = {
        process.get_script_location(other).line
        for other in process.steps
        if other.draw and other.stream == step.stream
    }
    details = {"stream": step.stream, "cause": cause, "lines": " ".join(map(str, sorted(lines)))}
    yield Violation(location, message, help_text, tuple(related), step.stream, details, is_note)


def _prints_values(process: Process) -> bool:
    return any(
        type(value) not in (v.Instance, v.Entropy)
        and any(iter_shown_names(call.get_argument_node(index)))
        for frame in process.frames
        for call in frame.list_events(ExternalCall)
        if call.name in OUTPUT_CALLS or call.method in LOG_METHODS
        for index, value in enumerate(call.arguments.positional)
    )
