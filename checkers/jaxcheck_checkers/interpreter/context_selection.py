"""Decide which calls share an analysis. The choice depends on the call alone."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar, cast

from msgspec.structs import astuple, replace

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.frames import Analysis, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.heap import Heap
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.aliases import INERT_OBJECT_PREFIXES, JAX_LIBRARIES
from jaxcheck_checkers.name_heuristics import is_significant

T = TypeVar("T")

# Beyond this many flags in one call, their combinations would outnumber the calls.
_MAX_FLAG_COUNT = 4
_MAX_CALL_DEPTH = 40
_MAX_VALUE_DEPTH = 3
_MAX_RECURSION = 2
_CALLER_GUARDS = Guard.DEVICE_TESTS | Guard.ACCELERATED_MODE | Guard.CATCHES_ALL
# Calls evaluated in one definition on one heap. Only generated or adversarial code gets there.
_MAX_COST = 2500


def get_or_analyze(
    frame: Frame,
    context: tuple[object, ...],
    code: ir.Function | None,
    analyze: Callable[[Analysis], T | None],
) -> T | None:
    """Return the result for `context`, whose values are all that `analyze` may start from.

    It is shared between heaps if those values are, and if nothing that it read has changed.
    """
    analysis = frame.analysis
    result: T | None = analysis.results.get(context)
    if result is not None:
        return result
    if code not in analysis.stack and _are_shared(frame.heap, context):
        if shared := frame.interpreter.analyze_shared(
            analysis, context, analyze, analysis.is_for_script
        ):
            if shared in analysis.children or frame.heap.adopt(shared.heap):
                analysis.children[shared] = True
                analysis.results[context] = shared.result
                return cast("T | None", shared.result)
            analysis.rejected.append(shared)
        else:
            return None
    return analyze(analysis)


def is_within_limits(analysis: Analysis, code: ir.Function) -> bool:
    return (
        len(analysis.stack) < _MAX_CALL_DEPTH
        and analysis.stack.count(code) < _MAX_RECURSION
        and analysis.costs.get(code, 0) < _MAX_COST
    )


def _are_shared(heap: Heap, values: Iterable[object]) -> bool:
    for value in values:
        if isinstance(value, v.Object):
            if not heap.is_shared(value):
                return False
            if type(value) is v.Function and value.parent in heap.inactive_contents:
                return False
        elif type(value) is tuple:
            if not _are_shared(heap, value):
                return False
        elif type(value) in v.COMPOUND_TYPES and not _are_shared(
            heap, astuple(cast(v.Value, value))
        ):
            return False
    return True


def abstract_arguments(
    frame: Frame, node: ir.Node, arguments: v.Arguments, names: list[str], tested: Collection[str]
) -> v.Arguments:
    """Drop what no rule reads, so that more calls share a frame.

    `names` are the positional parameters, and `tested` those that the callee branches on.
    """
    flag_count = 0
    for value in arguments.values():
        flag_count += type(value) is v.Constant and (
            value.value is None or type(value.value) is bool
        )
    keeps_flags = flag_count <= _MAX_FLAG_COUNT
    written = ir.list_literal_arguments(node)

    def abstract(name: str, value: v.Value) -> v.Value:
        if type(value) is v.Constant and not value.origin:
            literal = value.value
            if type(literal) is str:
                is_kept = literal in written or name in tested or literal in ("cpu", "cuda", "mps")
                return value if is_kept else v.TEXT
            if literal is None or type(literal) is bool:
                return (
                    value
                    if keeps_flags or literal in written or is_significant(name)
                    else v.UNKNOWN
                )
        return _abstract_value(frame, name, value)

    positional = [
        abstract(names[index] if index < len(names) else "", value)
        for index, value in enumerate(arguments.positional)
    ]
    keywords = {name: abstract(name, value) for name, value in arguments.keywords.items()}
    return v.Arguments(positional, keywords, arguments.has_unknown_arguments, arguments.shift)


def widen_recursive_arguments(arguments: v.Arguments, kind: v.Class) -> v.Arguments:
    """Drop the arguments that hold instances of `kind`'s own lineage.

    A class that wraps its own instances, as in `Subset([self])`, has no end of distinct ones.
    """

    def holds_lineage(value: v.Value | None, depth: int = 0) -> bool:
        if type(value) is v.Instance:
            return kind in value.kind.mro or value.kind in kind.mro
        if type(value) is v.Container:
            parts = (*value.fields.values(), value.rest)
        elif type(value) is v.Tuple or type(value) is v.OneOf:
            parts = value.items if type(value) is v.Tuple else ops.get_alternatives(value)
        else:
            return False
        return depth < _MAX_VALUE_DEPTH and any(holds_lineage(part, depth + 1) for part in parts)

    def widen(value: v.Value) -> v.Value:
        return v.UNKNOWN if holds_lineage(value) else value

    keywords = {name: widen(value) for name, value in arguments.keywords.items()}
    return replace(arguments, positional=list(map(widen, arguments.positional)), keywords=keywords)


def is_call_from_test(frame: Frame, module: v.Module) -> bool:
    """Whether a test calls the code that it tests, which gets no findings from that call."""
    return frame.module.is_test and not module.is_test


def is_shallow_call(frame: Frame, module: v.Module) -> bool:
    """Whether a library calls into another module, which is also analysed on its own."""
    return not frame.analysis.is_for_script and module is not frame.module and not frame.trace.depth


def is_independent_call(frame: Frame, callee: v.Function | v.Class, values: list[v.Value]) -> bool:
    """Whether a shallow call can be skipped, since neither side can give the other a violation.

    The caller's cached result then survives an edit of the callee.
    """
    home = callee.parent
    kind = callee if isinstance(callee, v.Class) else callee.owner
    if frame.function is None or home.function or frame.scope.guards & _CALLER_GUARDS:
        return False
    if kind is None:
        is_tracked = callee.node.name in home.module.tracked_names
    else:
        is_tracked = not classes.is_torch_layer(kind) or any(
            base.node.name in base.parent.module.tracked_names for base in kind.mro
        )
        is_own_method = kind is not callee and tuple(values[:1]) == frame.arguments[:1]
        is_tracked |= is_own_method
    return not is_tracked and not any(
        is_relevant_to_library(
            value if type(value) is not v.Option or value.from_user else value.default
        )
        for value in values
    )


def keep_relevant_arguments(
    arguments: v.Arguments, names: list[str], is_kept: Callable[[v.Value], bool]
) -> v.Arguments:
    """Make every other argument unknown, unless its name is significant."""
    if len(arguments.positional) > len(names):
        positional = [value if is_kept(value) else v.UNKNOWN for value in arguments.positional]
        named = arguments.keywords
    else:
        positional, named = (
            [],
            dict(zip(names, arguments.positional, strict=False)) | arguments.keywords,
        )
    keywords = {
        name: named[name] for name in sorted(named) if is_kept(named[name]) or is_significant(name)
    }
    return v.Arguments(positional, keywords, True, arguments.shift)


def is_relevant_to_library(value: v.Value) -> bool:
    """Without a script, torch layers and plain functions are judged in their own modules."""
    if type(value) is v.Instance and classes.is_torch_layer(value.kind):
        return False
    if type(value) is v.Function and not value.parent.function:
        return not JAX_LIBRARIES.isdisjoint(value.parent.module.libraries)
    return is_relevant(value)


def is_relevant(value: v.Value | None, depth: int = 0) -> bool:
    """Whether a value can lead to a violation, rather than just select a branch."""
    if type(value) is v.Constant:
        return value.origin is not None or value.value in ("cpu", "mps")
    if type(value) is v.Option:
        return is_significant(value.name) or is_relevant(value.default, depth)
    if type(value) is v.ExternalObject:
        return not value.name.startswith(INERT_OBJECT_PREFIXES)
    if type(value) is v.Condition:
        return bool((value.if_true | value.if_false) & Guard.DEVICE_TESTS)
    if type(value) is v.Partial:
        return is_relevant(value.target, depth)
    if type(value) is v.Class:
        return not classes.is_torch_layer(value)
    parts: Iterable[v.Value | None]
    if type(value) is v.Container:
        if value.order_taint or value.kind == "set":
            return True
        parts = (*value.fields.values(), value.rest)
    elif (
        type(value) is v.Instance
        and classes.is_record(value.kind)
        and not classes.is_layer(value.kind)
    ):
        parts = value.fields.values()
    elif type(value) is v.Tuple or type(value) is v.OneOf:
        parts = value.items if type(value) is v.Tuple else ops.get_alternatives(value)
    else:
        return value is not None and type(value) not in (
            v.Kind,
            v.External,
            v.Keywords,
            v.Tensor,
            v.NumpyArray,
        )
    return depth < _MAX_VALUE_DEPTH and any(is_relevant(part, depth + 1) for part in parts)


def _abstract_value(frame: Frame, name: str, value: v.Value) -> v.Value:
    if type(value) is v.Constant:
        is_number = type(value.value) in (int, float)
        return v.FIXED if is_number and value.value and not is_significant(name) else value
    if type(value) is v.Option:
        if is_significant(value.name) or is_significant(name):
            return value
        default = value.default
        is_text = type(default) is v.Constant and type(default.value) is str and not default.origin
        return v.Option(
            "", v.TEXT if is_text else _abstract_value(frame, "", default), value.from_user
        )
    if type(value) is v.Container:
        is_dropped = (
            not frame.trace.depth
            and _is_plain_data(value)
            and (
                _is_anonymous(value) or not any(value is held for held in frame.variables.values())
            )
        )
        return v.UNKNOWN if is_dropped else value
    if type(value) is v.OneOf:
        return ops.join_all(_abstract_value(frame, name, option) for option in value.options)
    if type(value) is v.Tuple and not is_significant(name):
        return v.Tuple(tuple([_abstract_value(frame, "", item) for item in value.items]))
    return value


def _is_anonymous(container: v.Container) -> bool:
    """Whether nothing is known of it but its kind."""
    items = (*container.fields.values(), container.rest)
    has_keys = container.kind == "dict" and bool(container.fields)
    return not has_keys and all(item is None or item is v.UNKNOWN for item in items)


def _is_plain_data(value: v.Value) -> bool:
    """Whether it holds only numbers and flags, in an order that is fixed."""
    if type(value) is v.Container:
        if (
            value.order_taint
            or value.kind == "set"
            or any(is_significant(key) for key in value.fields if type(key) is str)
        ):
            return False
        items = (*value.fields.values(), value.rest or v.UNKNOWN)
        return all(type(item) is not v.Container and _is_plain_data(item) for item in items)
    if type(value) is v.Tuple:
        return all(map(_is_plain_data, value.items))
    if type(value) is v.Constant:
        return type(value.value) is not str
    return value is v.UNKNOWN or value is v.FIXED
