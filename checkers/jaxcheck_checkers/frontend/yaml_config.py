"""Compose a Hydra configuration from its YAML files and their `defaults` lists."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from jaxcheck_checkers.frontend.document import UnreadableFileError
from jaxcheck_checkers.frontend.parse import read_bytes

CONFIG_SUFFIXES = (".yaml", ".yml")
_MAX_DEPTH = 12  # of `defaults` lists and of nesting; a YAML alias can form a cycle
_MAX_NODE_COUNT = 20_000
_GLOBAL_PACKAGE = re.compile(rb"(?m)^#\s*@package\s+_global_")


class ComposedConfig(Struct):
    tree: dict[str, Any] = {}
    digests: dict[str, int] = {}  # of each file that was looked for, by path
    errors: list[tuple[str, str]] = []  # paths, with why each was left out


def hash_config_file(path: str) -> int:
    try:
        return xxh3_64_intdigest(read_bytes(Path(path)))
    except UnreadableFileError:
        return 0


def compose_config(directory: Path, name: str) -> ComposedConfig:
    config = ComposedConfig()
    _merge_file(config, directory, name.removesuffix(".yaml").removesuffix(".yml"), [], 0)
    return config


def _read_mapping(config: ComposedConfig, path: Path) -> tuple[dict[str, Any], bool]:
    """Return a file's content, and whether it belongs at the top of the configuration."""
    import yaml  # slow to import, and most projects have no use for it

    config.digests[str(path)] = hash_config_file(str(path))
    if not os.path.lexists(path):
        return {}, False  # it may be in a package or in the `ConfigStore`
    try:
        content = read_bytes(path)
        tree = _limit_size(yaml.safe_load(content), 0, iter(range(_MAX_NODE_COUNT)))
    except UnreadableFileError as error:
        config.errors.append((str(path), str(error)))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "").split())
        config.errors.append((str(path), f"is not valid YAML: {reason}"))
    else:
        return tree if isinstance(tree, dict) else {}, _GLOBAL_PACKAGE.search(content) is not None
    return {}, False


def _limit_size(node: Any, depth: int, budget: Iterator[int]) -> Any:
    """Return a copy without cycles, since aliases can make a small file expand without bound."""
    if next(budget, None) is None:
        raise UnreadableFileError(f"has more than the limit of {_MAX_NODE_COUNT:,} values")
    if isinstance(node, dict | list) and depth >= _MAX_DEPTH:
        return "???"
    if isinstance(node, dict):
        return {str(key): _limit_size(value, depth + 1, budget) for key, value in node.items()}
    return (
        [_limit_size(item, depth + 1, budget) for item in node] if isinstance(node, list) else node
    )


def _merge_file(
    config: ComposedConfig, root: Path, name: str, package: list[str], depth: int
) -> None:
    path = root / f"{name}.yaml"
    if depth >= _MAX_DEPTH or str(path) in config.digests:
        return
    tree, is_global = _read_mapping(config, path)
    package, group = [] if is_global else package, name.rpartition("/")[0]
    defaults = tree.pop("defaults", None)
    entries = defaults if isinstance(defaults, list) else []
    for entry in entries if "_self_" in entries else [*entries, "_self_"]:
        if entry == "_self_":
            _merge_tree(
                config.tree, reduce(lambda inner, key: {key: inner}, reversed(package), tree)
            )
            continue
        key, option = (
            next(iter(entry.items()), ("", None)) if isinstance(entry, dict) else ("", entry)
        )
        subgroup, _, target = key.rpartition(" ")[2].partition("@")
        for choice in option if isinstance(option, list) else [option]:
            if isinstance(choice, str) and not subgroup.startswith(("hydra/", "/hydra/")):
                relative = posixpath.join(subgroup, choice.removesuffix(".yaml"))
                child = posixpath.join(f"/{group}", relative).lstrip("/")
                parts = (target.replace(".", "/") or posixpath.dirname(relative)).split("/")
                _merge_file(config, root, child, [*package, *filter(None, parts)], depth + 1)


def _merge_tree(target: dict[str, Any], source: dict[str, Any]) -> None:
    for key, value in source.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            _merge_tree(target[key], value)
        else:
            target[key] = value
