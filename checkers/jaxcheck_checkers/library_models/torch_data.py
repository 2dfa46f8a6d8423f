"""PyTorch's DataLoader, with the datasets and workers that it runs."""

from jaxcheck_checkers.domain import classes, seed_provenance
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import WORKER, ExternalCall
from jaxcheck_checkers.domain.frames import CallContext, Frame
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import calls, iteration
from jaxcheck_checkers.interpreter.model_registry import (
    ATTRIBUTE_MODELS,
    ITERATION_MODELS,
    model,
    register_in,
)
from jaxcheck_checkers.library_models.default import create_external_object
from jaxcheck_checkers.library_specs.randomness import DATA_LOADER, WORKER_INFO


@model(WORKER_INFO)
def model_worker_info(call: ExternalCall) -> v.Value:
    return v.OneOf((create_external_object(call), v.NONE))


@register_in(ATTRIBUTE_MODELS, WORKER_INFO)
def model_worker_field(frame: Frame, node: ir.Node, owner: v.Value, name: str) -> v.Value | None:
    return v.Derived(seed_provenance.WORKER) if name in ("id", "seed") else None


@model(DATA_LOADER)
def model_loader(call: ExternalCall) -> v.Value:
    loader = create_external_object(call)
    call.frame.analysis.loaders.append((loader, call))
    return loader


@model("torch.utils.data.random_split")
def model_split(call: ExternalCall) -> v.Value:
    return iteration.create_container(call.frame, "list", create_external_object(call))


def has_workers(loader: v.ExternalObject) -> bool | None:
    """Whether a DataLoader uses worker processes by default; None if that is not known."""
    count = ops.get_default(loader.arguments.get(5, "num_workers") or v.Constant(0))
    return bool(count.value) if type(count) is v.Constant else True if count is v.FIXED else None


@register_in(ITERATION_MODELS, DATA_LOADER)
def model_batch(frame: Frame, node: ir.Node, loader: v.ExternalObject) -> v.Value:
    arguments = loader.arguments
    frame.analysis.used.add(loader)
    for name in ("sampler", "batch_sampler"):
        iteration.get_element(frame, node, arguments.keywords.get(name, v.UNKNOWN), 1)
    context = CallContext(
        frame.trace, "" if has_workers(loader) is False else WORKER, loader.location
    )
    steps = [arguments.keywords.get("worker_init_fn")] if context.via else []
    steps += _list_item_getters(arguments.get(0, "dataset") or v.UNKNOWN)
    steps.append(arguments.keywords.get("collate_fn"))
    for step in steps:
        if step and step != v.NONE:
            calls.call_value(frame, node, step, Arguments(has_unknown_arguments=True), context)
    return v.UNKNOWN


def _list_item_getters(dataset: v.Value, nesting: int = 0) -> list[v.Value | None]:
    """Return what runs for each item: the dataset's own method, or its transforms."""
    if type(dataset) is v.Instance:
        return [classes.find_method(dataset, "__getitem__", "__iter__")]
    parts: list[v.Value] = []
    transforms: list[v.Value | None] = []
    if type(dataset) is v.ExternalObject:
        parts = dataset.arguments.positional[:1]
        transforms = [dataset.arguments.keywords.get("transform")]
        if dataset.name.endswith("ImageFolder"):
            transforms += dataset.arguments.positional[1:2]
    elif type(dataset) is v.OneOf:
        parts = list(dataset.options)
    elif type(dataset) is v.Container:
        parts = [ops.join_elements(dataset)]
    if nesting > iteration.MAX_WRAPPER_DEPTH:
        return transforms
    return transforms + [
        getter for part in parts for getter in _list_item_getters(part, nesting + 1)
    ]
