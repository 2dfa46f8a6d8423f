"""The trainers of Lightning and Hugging Face, which call the project's code."""

from typing import cast

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.interpreter import calls, iteration
from jaxcheck_checkers.interpreter.model_registry import model
from jaxcheck_checkers.library_specs.randomness import TRAINERS

_LIGHTNING_HOOKS = (
    "prepare_data",
    "setup",
    "configure_model",
    "configure_optimizers",
    "on_fit_start",
    "train_dataloader",
    "val_dataloader",
    "on_train_start",
    "on_train_epoch_start",
    "on_train_batch_start",
    "training_step",
    "on_train_batch_end",
    "validation_step",
    "on_validation_epoch_end",
    "on_train_epoch_end",
)


@model("lightning.Trainer.fit", "lightning.Trainer.validate", "lightning.Trainer.test")
def model_lightning_fit(call: ExternalCall) -> v.Value:
    values = [option for value in call.arguments.values() for option in ops.get_alternatives(value)]
    hooks = _LIGHTNING_HOOKS if call.method == "fit" else ("setup", "test_dataloader", "test_step")
    for value in values:
        if type(value) is not v.Instance:
            iteration.get_element(call.frame, call.node, value)
    for hook in hooks:
        for value in values:
            if type(value) is v.Instance and (method := classes.find_method(value, hook)):
                result = calls.call_back(call.frame, call.node, method)
                if hook.endswith("dataloader"):
                    iteration.get_element(call.frame, call.node, result)
    return v.NONE


@model(*(f"{name}.train" for name in TRAINERS))
def model_hugging_face_train(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.ExternalObject:
        given = call.receiver.arguments
        dataset = given.get(3, "train_dataset")
        getter = (
            classes.find_method(dataset, "__getitem__", "__iter__")
            if type(dataset) is v.Instance
            else None
        )
        for target in (getter, given.get(2, "data_collator"), given.get(0, "model")):
            if type(target) in (v.Bound, v.Instance):
                calls.call_back(call.frame, call.node, cast(v.Value, target))
    return v.UNKNOWN
