from collections.abc import Iterator

from jaxcheck_checkers.dataflow.checkpoints import list_resumable_checkpoints
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.name_heuristics import is_random_state_name
from jaxcheck_checkers.rules import rule


@rule("I7929", "unsaved-rng-state")
def check_unsaved_rng_state(project: Project) -> Iterator[Violation]:
    """A checkpoint holds the optimizer's state but no random state.

    A run that resumes from it draws other numbers than one that never stopped. An export of the
    weights alone is not reported.

    Bad:

        import torch

        def save(model, optimizer):
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state, "last.pt")

    Good:

        import torch

        def save(model, optimizer):
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            state["rng"] = torch.get_rng_state()
            torch.save(state, "last.pt")
    """
    if any(project.calls(tables.STATE_SAVERS, ["get_state"])):
        return
    for checkpoint in project.get_analysis(list_resumable_checkpoints):
        if not any(map(is_random_state_name, checkpoint.entries)):
            uses_torch = "torch" in checkpoint.call.frame.module.libraries
            yield Violation(
                checkpoint.call.location,
                "this checkpoint holds the optimizer's state but no random state, so a resumed"
                " run differs",
                "also save `torch.get_rng_state()`, and restore it with `torch.set_rng_state`"
                if uses_torch
                else "also save the key, and continue from it",
            )
