"""What a program writes into its checkpoints."""

from collections.abc import Iterator

from msgspec import Struct

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import (
    iter_incremented_attributes,
    list_attribute_names,
)
from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, Write
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.randomness import TRAINING_STATE
from jaxcheck_checkers.name_heuristics import is_checkpoint_entry, is_optimizer_name

_SAVED_ARGUMENT = {
    "torch.save": 0,
    "pickle.dump": 0,
    "cloudpickle.dump": 0,
    "joblib.dump": 0,
    "flax.training.checkpoints.save_checkpoint": 1,
}


class Checkpoint(Struct):
    call: ExternalCall
    entries: dict[str, v.Value]


def list_resumable_checkpoints(project: Project) -> list[Checkpoint]:
    """Return the saved dictionaries that hold an optimizer's state, unlike an export of weights."""
    checkpoints = []
    for call in project.iter_reachable(project.calls(_SAVED_ARGUMENT)):
        state = call.get_argument(_SAVED_ARGUMENT[call.name], "obj", "target")
        if type(state) is v.Container:
            entries = {key: value for key, value in state.fields.items() if isinstance(key, str)}
            if any(map(is_optimizer_name, entries)):
                checkpoints.append(Checkpoint(call, entries))
    return checkpoints


class LostState(Struct):
    checkpoint: ExternalCall
    update: ExternalCall
    kind: str
    is_saved: bool


def iter_lost_state(project: Project) -> Iterator[LostState]:
    """Yield the schedulers, scalers and averages that a program changes, and resumes without."""
    checkpoints = project.get_analysis(list_resumable_checkpoints)
    restores = (
        list(project.iter_reachable(project.calls(methods=["load_state_dict"])))
        if checkpoints
        else []
    )
    if not any(_is_optimizer(call) for call in restores):
        return
    saves = list(project.calls(methods=["state_dict"]))
    entries = {
        name: value for checkpoint in checkpoints for name, value in checkpoint.entries.items()
    }
    for update in project.iter_reachable(
        project.calls(methods={method for _, method in TRAINING_STATE.values()})
    ):
        owner = update.direct_receiver
        if (
            type(owner) is not v.ExternalObject
            or owner.name not in TRAINING_STATE
            or _follows_from_step(project, update, owner)
        ):
            continue
        kind = TRAINING_STATE[owner.name][0]
        if owner not in entries.values() and not _is_called_on(restores, owner, kind):
            is_saved = _is_called_on(saves, owner, kind)
            if is_saved or not any(is_checkpoint_entry(name, kind) for name in entries):
                yield LostState(checkpoints[0].call, update, kind, is_saved)


def _is_optimizer(call: ExternalCall) -> bool:
    return call.name.startswith("torch.optim.") or is_optimizer_name(
        ir.get_last_name(call.receiver_node)
    )


def _is_called_on(calls: list[ExternalCall], owner: v.Value, kind: str) -> bool:
    """A receiver that was not followed may be `owner`, if its name says so."""
    return any(
        call.receiver is owner or is_checkpoint_entry(ir.unparse(call.receiver_node), kind)
        for call in calls
    )


def _follows_from_step(project: Project, update: ExternalCall, owner: v.ExternalObject) -> bool:
    """Recognise `last_epoch`, `step(epoch)`, a loop that replays steps, and a disabled scaler."""
    if (
        owner.arguments.get(None, "last_epoch")
        or owner.arguments.keywords.get("enabled") == v.FALSE
    ):
        return True
    if update.method == "step" and update.arguments.values() and not owner.name.endswith("Plateau"):
        return True
    replays = (
        type(loop.node) is ir.Loop
        and len(loop.node.body) == 1
        and type(loop.node.body[0]) is ir.Evaluate
        for call in project.calls(methods=["step"])
        if call.receiver is owner
        for loop in call.scope.list_loops()[:1]
    )
    return any(replays) or any(write.owner is owner for write in project.events(Write))


def iter_lost_counters(
    project: Project,
) -> Iterator[tuple[v.Function, SourceLocation, ir.Attribute]]:
    """Yield the counters that an iterable class advances, and leaves out of its `state_dict`."""
    for kind in project.entry_point.top.variables.values():
        if type(kind) is not v.Class or kind.parent.module is not project.module:
            continue
        save, load, iterate = (
            classes.find_member(kind, name)
            for name in ("state_dict", "load_state_dict", "__iter__")
        )
        if (
            type(save) is not v.Function
            or type(load) is not v.Function
            or not iterate
            or save.owner is not kind
        ):
            continue
        restored = list_attribute_names(save.node) | list_attribute_names(load.node)
        if any(
            ir.get_last_name(node) in ("__dict__", "vars", "super") for node in ir.walk(save.node)
        ):
            continue
        methods = [
            member
            for member in kind.fields.values()
            if type(member) is v.Function and member not in (save, load)
        ]
        for helper in methods:  # the restoring may be done by another method
            restored |= list_attribute_names(helper.node) if helper.node.name in restored else set()
        returns = [node for node in ir.walk(save.node) if type(node) is ir.Return]
        for method in methods:
            for epoch in _iter_advanced_epochs(method.node) if returns else ():
                if "set_epoch" not in restored:
                    yield method, save.parent.locate(returns[-1]), epoch
            for counter in iter_incremented_attributes(method.node) if returns else ():
                if counter.name not in restored and not any(
                    other.node.name.startswith("set_")
                    and counter.name in list_attribute_names(other.node)
                    for other in methods
                ):
                    yield method, save.parent.locate(returns[-1]), counter


def _iter_advanced_epochs(method: ir.Function) -> Iterator[ir.Attribute]:
    """Yield `self.source.epoch` for `self.source.set_epoch(self.source.epoch + 1)`."""
    for node in ir.walk(method):
        if type(node) is ir.Call and ir.get_last_name(node) == "set_epoch" and node.arguments:
            value = node.arguments[0]
            if (
                type(value) is ir.Operation
                and value.operator == "Add"
                and type(epoch := value.operands[0]) is ir.Attribute
            ):
                yield epoch
