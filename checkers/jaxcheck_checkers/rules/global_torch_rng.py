from collections.abc import Iterator

from jaxcheck_checkers.dataflow import rng_calls
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.rules import rule


@rule("I7922", "global-torch-rng")
def check_global_torch_rng(project: Project) -> Iterator[Violation]:
    """Code draws from torch's global stream.

    Layer initialisation, dropout and shuffling share that stream, so a change to any of them
    shifts these numbers too. A seeded program is still repeatable, which is why this is a note.

    Bad:

        import torch

        def noise(shape):
            return torch.randn(shape)

    Good:

        import torch

        def noise(shape, generator):
            return torch.randn(shape, generator=generator)
    """
    methods = tables.TORCH_FILL_METHODS | tables.TORCH_SAMPLE_METHODS
    for call in project.calls(tables.EXPLICIT_DRAWS, methods):
        if rng_calls.get_explicit_stream(call) == tables.TORCH:
            yield Violation(
                call.location,
                f"`{call.callee_text}` draws from torch's global stream, so any other draw shifts"
                " its numbers",
                "pass `generator=`, a seeded `torch.Generator`",
            )
