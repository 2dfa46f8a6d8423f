from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import list_statement_words, map_statement_parents
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import CPU
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_about_data, is_host_state
from jaxcheck_checkers.rules import rule


@rule("W7945", "load-without-map-location")
def check_load_without_map_location(project: Project) -> Iterator[Violation]:
    """`torch.load` has no `map_location`.

    Tensors return to the device that they were saved from, so a checkpoint from a GPU fails to
    load without one. `weights_only` does not replace it. What the same function saved from the CPU,
    or into the same buffer, is fine. Reloading the best weights after training, a cache that the
    function writes, a dataset's examples or other data gives a note.

    Bad:

        import torch

        def restore(path):
            return torch.load(path, weights_only=True)

    Good:

        import torch

        def restore(path):
            return torch.load(path, map_location="cpu", weights_only=True)
    """
    for call in project.iter_reachable(
        project.calls(["torch.load"]), Guard.CUDA | Guard.SOME_DEVICE
    ):
        location = call.get_argument(1, "map_location")
        is_missing = location is None or (
            location == v.NONE and None in ir.list_literal_arguments(call.node)
        )
        if is_missing and not _is_round_trip(project, call):
            yield Violation(
                call.location,
                f"`{call.callee_text}` has no `map_location`, so a checkpoint from a GPU fails to"
                " load without one",
                'pass `map_location="cpu"`, and move the model afterwards',
                is_note=_reads_own_output(call) or _is_in_dataset(call) or _reads_data(call),
            )


def _is_round_trip(project: Project, load: ExternalCall) -> bool:
    source, source_text = load.get_argument(0, "f"), ir.unparse(load.get_argument_node(0))
    return any(
        (type(source) is v.ExternalObject and save.get_argument(1, "f") is source)
        or (
            save.frame is load.frame
            and ir.unparse(save.get_argument_node(1)) == source_text
            and type(save.first) is v.Tensor
            and save.first.device == CPU
        )
        for save in project.calls(["torch.save"])
    )


def _reads_own_output(load: ExternalCall) -> bool:
    calls = load.frame.list_events(ExternalCall)
    if any(call.method == "backward" and call.node.line < load.node.line for call in calls):
        return True
    if any(
        call.name == "torch.save" and call.node.line < load.node.line and call.scope.list_loops()
        for call in calls
    ):
        return True
    return (
        any(call.name == "torch.save" for call in calls)
        and all(call.method != "load_state_dict" for call in calls)
        and load.frame.function is not None
    )


def _is_in_dataset(load: ExternalCall) -> bool:
    owner = load.frame.function.owner if load.frame.function else None
    return owner is not None and any(base.endswith("Dataset") for base in owner.external_bases)


def _reads_data(load: ExternalCall) -> bool:
    """Whether the function restores no state, and its names tell of data and no checkpoint."""
    words = list_statement_words(load)
    if is_host_state(words):
        return True
    if any(call.method == "load_state_dict" for call in load.frame.list_events(ExternalCall)):
        return False
    parent = map_statement_parents(load.frame, load.node).get(load.node)
    is_unpacked = type(parent) is ir.Assign and type(parent.targets[0]) is ir.Display
    return is_about_data([load.frame.code.name, *words], is_unpacked)
