"""Join, widen and inspect values."""

from collections.abc import Iterable

from jaxcheck_checkers.domain.values import (
    FIXED,
    NDARRAY,
    NONE,
    TEXT,
    UNKNOWN,
    Array,
    Constant,
    Container,
    Derived,
    NumpyArray,
    OneOf,
    Option,
    Tensor,
    Tuple,
    Value,
)

_MAX_ALTERNATIVES = 4


def get_alternatives(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is OneOf else (value,)


def join(first: Value, second: Value) -> Value:
    """Return what is known of a value that is one or the other."""
    if first is second or first == second:
        return first
    if type(first) is Array and type(second) is Array:
        return Array(min(first.level, second.level), first.is_leaf and second.is_leaf)
    if type(first) is Tensor and type(second) is Tensor:
        device = first.device if first.device == second.device else ""
        dtype = (
            "float64"
            if "float64" in (first.dtype, second.dtype)
            else first.dtype * (first.dtype == second.dtype)
        )
        origin = first.float64_origin or second.float64_origin
        return Tensor(device, dtype, first.has_dimensions and second.has_dimensions, origin)
    if type(first) is NumpyArray and type(second) is NumpyArray:
        return NDARRAY
    if type(first) is Tuple and type(second) is Tuple and len(first.items) == len(second.items):
        return Tuple(tuple(map(join, first.items, second.items)))
    if type(first) is not OneOf and type(second) is not OneOf:
        return OneOf((first, second))
    options = tuple(dict.fromkeys(get_alternatives(first) + get_alternatives(second)))
    if len(options) > _MAX_ALTERNATIVES:
        options = tuple(dict.fromkeys(map(widen, options)))
    if len(options) > _MAX_ALTERNATIVES:
        options = tuple(dict.fromkeys((UNKNOWN, *options)))[:_MAX_ALTERNATIVES]
    return OneOf(options) if len(options) > 1 else options[0]


def join_all(values: Iterable[Value]) -> Value:
    result = None
    for value in values:
        result = value if result is None else join(result, value)
    return result or UNKNOWN


def join_elements(container: Container) -> Value:
    items = list(container.fields.values())
    return join_all([*items, container.rest] if container.rest else items)


def widen(value: Value) -> Value:
    """Forget a constant that may since have changed."""
    if type(value) is Constant:
        if value.origin:
            return Option("", value, from_user=False)
        return TEXT if type(value.value) is str else UNKNOWN
    if value is FIXED or type(value) is Derived:
        return UNKNOWN
    if type(value) is Tuple:
        return Tuple(tuple(map(widen, value.items)))
    if type(value) is OneOf:
        return join_all(map(widen, value.options))
    return value


def exclude_none(value: Value) -> Value:
    """Return what a value must be for an attribute, item or call of it to work."""
    if type(value) is OneOf:
        return join_all(option for option in value.options if option != NONE)
    return value


def get_constant(value: Value | None) -> object:
    """Return the Python value of a constant or a sequence of them; else `UNKNOWN`."""
    if type(value) is Constant:
        return value.value
    items = get_known_items(value) if value else None
    if items is not None:
        literals = tuple(map(get_constant, items))
        return UNKNOWN if UNKNOWN in literals else literals
    return UNKNOWN


def get_known_items(value: Value) -> tuple[Value, ...] | None:
    if type(value) is Tuple:
        return value.items
    if type(value) is Container and value.kind == "list" and value.rest is None:
        return tuple(value.fields.values())
    return None


def get_default(value: Value) -> Value:
    """Return what a value is when nobody overrides it."""
    while type(value) is Option:
        value = value.default
    return value


def get_trace_level(value: Value) -> int:
    """Return the highest trace level of the arrays in a value, or -1 if it holds none."""
    if type(value) is Array:
        return value.level
    if type(value) is Tuple:
        return max(map(get_trace_level, value.items), default=-1)
    if type(value) is Container:
        items = (*value.fields.values(), value.rest)
        return max((item.level for item in items if type(item) is Array), default=-1)
    return -1


def is_text(value: Value) -> bool:
    if type(value) is OneOf:
        return all(map(is_text, value.options))
    return value is TEXT or (type(value) is Constant and type(value.value) is str)
