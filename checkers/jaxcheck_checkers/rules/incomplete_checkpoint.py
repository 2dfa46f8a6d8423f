from collections.abc import Iterator

from jaxcheck_checkers.dataflow import checkpoints
from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.rules import rule


@rule("W7953", "incomplete-checkpoint")
def check_incomplete_checkpoint(project: Project) -> Iterator[Violation]:
    """A checkpoint leaves out state that training changes.

    A run that resumes from it restarts its scheduler, loss scale, average or position in the data,
    and so differs from one that never stopped. An export of the weights alone is fine, and so is
    state that is computed from the step.

    Bad:

        import torch

        def train(model, path):
            optimizer = torch.optim.SGD(model.parameters())
            scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 10)
            optimizer.load_state_dict(torch.load(path, "cpu")["optimizer"])
            scheduler.step()
            torch.save({"optimizer": optimizer.state_dict()}, path)

    Good:

        import torch

        def train(model, path):
            optimizer = torch.optim.SGD(model.parameters())
            scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 10)
            saved = torch.load(path, "cpu")
            optimizer.load_state_dict(saved["optimizer"])
            scheduler.load_state_dict(saved["lr"])
            scheduler.step()
            torch.save({"optimizer": optimizer.state_dict(), "lr": scheduler.state_dict()}, path)
    """
    for state in checkpoints.iter_lost_state(project):
        verb = "is saved but never restored" if state.is_saved else "is not in this checkpoint"
        yield Violation(
            state.checkpoint.location,
            f"the {state.kind} {quote_node(state.update.receiver_node)} {verb}, so a resumed run"
            " starts it again",
            "save its `state_dict()`, and restore it with `load_state_dict`",
            (Related(state.update.location, "training changes it here"),),
            state.kind,
        )
    for method, location, counter in checkpoints.iter_lost_counters(project):
        yield Violation(
            location,
            f"`{ir.unparse(counter)}` is not in this state, so a resumed run starts it again",
            "add it to `state_dict` and `load_state_dict`",
            (Related(method.parent.locate(counter), "it advances here"),),
            counter.name,
        )
