"""The hooks through which `library_models` says what external calls and objects do."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.values import ExternalObject, Value
from jaxcheck_checkers.frontend import ir

# A model returns None to leave the call to the next one.
Model = Callable[[ExternalCall], Value | None]
# These are given the frame and the node, and then an external object and a name or an index.
AttributeModel = Callable[[Frame, ir.Node, Any, str], Value | None]
ItemModel = Callable[[Frame, ir.Node, Any, Value], Value | None]
IterationModel = Callable[[Frame, ir.Node, ExternalObject], Value]
M = TypeVar("M")

# By the name of the external object.
ATTRIBUTE_MODELS: dict[str, AttributeModel] = {}
ITERATION_MODELS: dict[str, IterationModel] = {}
# By the name of a type: the value that it annotates, or None for a placeholder object.
ANNOTATION_MODELS: dict[str, Value | None] = {}
# By the last part of a context manager's name: the guards that hold in its block.
CONTEXT_MANAGER_GUARDS: dict[str, int] = {}

_ITEM_MODELS: list[tuple[tuple[str, ...], ItemModel]] = []
_EXACT: dict[str, list[Model]] = defaultdict(list)
_METHODS: dict[str, list[Model]] = defaultdict(list)
_FAMILIES: list[tuple[Callable[[str], object], Model]] = []
_FIRST: list[tuple[Callable[[str, str], object], Model]] = []
_LAST: list[Model] = []


def _create_registrar(
    table: dict[str, list[Model]], names: Iterable[str]
) -> Callable[[Model], Model]:
    def register(function: Model) -> Model:
        for name in names:
            table[name].append(function)
        return function

    return register


def model(*names: str) -> Callable[[Model], Model]:
    return _create_registrar(_EXACT, names)


def method_model(*methods: str) -> Callable[[Model], Model]:
    """Model a method by its name alone, whatever it is called on."""
    return _create_registrar(_METHODS, methods)


def family_model(matches: Callable[[str], object]) -> Callable[[Model], Model]:
    def register(function: Model) -> Model:
        _FAMILIES.append((matches, function))
        return function

    return register


def first_model(matches: Callable[[str, str], object]) -> Callable[[Model], Model]:
    """Look at a call, by name and method, before any model answers it."""

    def register(function: Model) -> Model:
        _FIRST.append((matches, function))
        return function

    return register


def last_model(function: Model) -> Model:
    _LAST.append(function)
    return function


def register_in(table: dict[str, M], *names: str) -> Callable[[M], M]:
    def register(function: M) -> M:
        table.update(dict.fromkeys(names, function))
        return function

    return register


def item_model(*prefixes: str) -> Callable[[ItemModel], ItemModel]:
    """Model `owner[index]` for the external objects whose names start with any of `prefixes`."""

    def register(function: ItemModel) -> ItemModel:
        _ITEM_MODELS.append((prefixes, function))
        return function

    return register


@cache
def find_item_model(name: str) -> ItemModel | None:
    return next((model for prefixes, model in _ITEM_MODELS if name.startswith(prefixes)), None)


@cache
def get_models(name: str, method: str) -> tuple[Model, ...]:
    """Return the models to try, the most specific first."""
    families = (function for matches, function in _FAMILIES if matches(name))
    first = (function for matches, function in _FIRST if matches(name, method))
    return (*first, *_EXACT.get(name, ()), *_METHODS.get(method, ()), *families, *_LAST)


def list_modelled_names() -> list[str]:
    """Return the functions that have a model of their own, for tests to look up."""
    return [name for name in _EXACT if "__call__" not in name]
