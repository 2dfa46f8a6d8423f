from collections.abc import Iterator
from itertools import takewhile

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_calls import INITIALIZER
from jaxcheck_checkers.dataflow.rng_streams import WEIGHTS, Process, Step, list_processes
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.rules import rule


@rule("E7924", "late-seed")
def check_late_seed(project: Project) -> Iterator[Violation]:
    """A global stream is seeded after its first draw.

    Whatever was drawn before the seed differs in each run. Imports and default arguments draw
    before `main` starts. `transformers.Trainer` seeds in its constructor, too late for a model
    that is already built.

    Bad:

        import torch

        model = torch.nn.Linear(4, 1)
        torch.manual_seed(0)

    Good:

        import torch

        torch.manual_seed(0)
        model = torch.nn.Linear(4, 1)
    """
    for process in project.get_analysis(list_processes):
        for stream in tables.STREAMS:
            seeds = process.list_seeds(stream)
            if (
                seeds
                and seeds[0].seed
                and not seeds[0].entropy
                and (step := _find_draw_before(process, seeds[0]))
            ):
                assert step.draw
                drawn = step.event.location
                yield Violation(
                    process.get_script_location(seeds[0]),
                    f"{tables.STREAM_TITLES[stream]} global stream is seeded after"
                    f" {step.draw.what} drew from it"
                    f" ({drawn.path.name}:{drawn.line}), so that draw differs in each run",
                    "move the seeding before the first draw",
                    (Related(drawn, "first drawn here"),),
                    stream,
                    is_note=process.is_doubtful(step),
                )


def _find_draw_before(process: Process, seed: Step) -> Step | None:
    earlier = list(takewhile(lambda step: step is not seed, process.steps))
    if not any(step.draw and step.stream == seed.stream for step in earlier):
        return None
    counted = set(map(id, process.iter_result_draws(seed.stream)))
    early: list[Step] = []
    for step in earlier:
        if step.stream == WEIGHTS:  # a checkpoint replaces the initial weights
            early = [other for other in early if other.draw and other.draw.kind != INITIALIZER]
        elif id(step) in counted and step.can_precede(seed) and not step.is_deferred:
            early.append(step)
    return min(early, key=process.is_doubtful, default=None)
