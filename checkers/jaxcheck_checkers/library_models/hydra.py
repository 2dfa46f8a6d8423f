"""Hydra: a script's configuration, and the objects that its `_target_` entries name."""

import os
import re
from functools import reduce
from pathlib import Path
from typing import Any, cast

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeclareSeed, ExternalCall
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.frontend.yaml_config import compose_config
from jaxcheck_checkers.interpreter import attributes, variables
from jaxcheck_checkers.interpreter.model_registry import (
    ATTRIBUTE_MODELS,
    item_model,
    model,
    register_in,
)
from jaxcheck_checkers.library_models.default import create_external_object, invoke_callable
from jaxcheck_checkers.name_heuristics import is_run_seed_name

_CONFIG = "omegaconf.DictConfig"
_MAIN = "<hydra.main>"
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_MAX_DEPTH = 12


@model("hydra.main")
def model_main(call: ExternalCall) -> v.Value:
    return create_external_object(call, _MAIN)


@model(f"{_MAIN}.__call__")
def model_decorate_main(call: ExternalCall) -> v.Value:
    options = cast(v.ExternalObject, call.receiver).arguments
    directory, name = (
        ops.get_constant(options.get(0, "config_path")),
        ops.get_constant(options.get(1, "config_name")),
    )
    if not isinstance(directory, str) or not isinstance(name, str):
        return call.first
    config = compose_config(Path(os.path.normpath(call.frame.module.path.parent / directory)), name)
    call.frame.analysis.configs.append(config)
    for key in filter(is_run_seed_name, config.tree):
        call.frame.events.append(DeclareSeed(call.frame, call.node, call.scope, key))
    return v.Partial(call.first, (_convert_node(call, "", config.tree, config.tree, 0),), ())


def _convert_node(
    call: ExternalCall, name: str, node: Any, root: dict[str, Any], depth: int
) -> v.Value:
    """Every value is an option, since the command line can override it."""
    if isinstance(node, str) and (reference := _REFERENCE.fullmatch(node)) and depth < _MAX_DEPTH:
        keys = reference[1].split(".")
        target = reduce(
            lambda tree, key: tree.get(key, "???") if isinstance(tree, dict) else "???",
            keys,
            cast(Any, root),
        )
        if not isinstance(target, dict | list):
            return _convert_node(call, keys[-1], target, root, depth + 1)
    if isinstance(node, dict):
        section = create_external_object(call, _CONFIG)
        section.fields.update(
            (key, _convert_node(call, key, child, root, depth)) for key, child in node.items()
        )
        return section
    if isinstance(node, list) and any(isinstance(item, dict) for item in node):
        return v.Tuple(tuple(_convert_node(call, name, item, root, depth) for item in node))
    is_literal = isinstance(node, int | float | None) or (
        isinstance(node, str) and node != "???" and "${" not in node
    )
    return v.Option(name, v.Constant(node) if is_literal else v.UNKNOWN)


@register_in(ATTRIBUTE_MODELS, _CONFIG)
def model_added_entry(frame: Frame, node: ir.Node, owner: v.Value, name: str) -> v.Value | None:
    """The command line can add entries that the files lack."""
    return None if name in ("get", "items", "keys", "values") else v.Option(name)


@item_model(_CONFIG)
def model_entry(frame: Frame, node: ir.Node, owner: v.Value, index: v.Value) -> v.Value:
    key = ops.get_constant(index)
    return attributes.get_attribute(frame, node, owner, key) if isinstance(key, str) else v.UNKNOWN


@model(f"{_CONFIG}.get")
def model_get(call: ExternalCall) -> v.Value | None:
    key, section = ops.get_constant(call.first), call.direct_receiver
    if not isinstance(key, str) or type(section) is not v.ExternalObject:
        return None
    return section.fields.get(key) or v.Option(key, call.get_argument(1) or v.UNKNOWN)


@model("hydra.utils.instantiate", "hydra.utils.call")
def model_instantiate(call: ExternalCall) -> v.Value:
    return _instantiate(
        call, call.get_argument(0, "config") or v.UNKNOWN, call.arguments.drop_leading(1, "config")
    )


def _instantiate(call: ExternalCall, section: v.Value, overrides: v.Arguments) -> v.Value:
    if type(section) is v.Tuple:
        return v.Tuple(tuple(_instantiate(call, item, v.Arguments()) for item in section.items))
    if type(section) is not v.ExternalObject or section.name != _CONFIG:
        return v.UNKNOWN if section is call.first else section
    fields = {str(key): value for key, value in section.fields.items()} | overrides.keywords
    dotted = ops.get_constant(ops.get_default(fields.get("_target_", v.UNKNOWN)))
    if not isinstance(dotted, str) or "." not in dotted:
        return section
    is_recursive = ops.get_default(fields.get("_recursive_", v.TRUE)) != v.FALSE
    keywords = {
        key: _instantiate(call, value, v.Arguments())
        if is_recursive and key not in overrides.keywords
        else value
        for key, value in fields.items()
        if not (key.startswith("_") and key.endswith("_"))
    }
    module, _, member = dotted.rpartition(".")
    target = variables.import_member(
        call.frame, ir.Import(call.node.line, call.node.column, module, 0, member, None)
    )
    if ops.get_default(fields.get("_partial_", v.FALSE)) == v.TRUE:
        return v.Partial(target, tuple(overrides.positional), tuple(keywords.items()))
    return invoke_callable(
        call, target, v.Arguments(overrides.positional, keywords, overrides.has_unknown_arguments)
    )
