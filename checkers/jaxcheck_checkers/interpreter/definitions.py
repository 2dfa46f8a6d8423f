"""Define functions and classes, and apply their decorators."""

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import calls, expressions, variables
from jaxcheck_checkers.library_specs.transforms import CUSTOM_DERIVATIVES, WRAPPERS
from jaxcheck_checkers.name_heuristics import is_hardware_name

_BINDINGS = {
    "staticmethod": "staticmethod",
    "classmethod": "classmethod",
    "property": "property",
    "functools.cached_property": "property",
}
_STATE_MANAGERS = frozenset({"functools.lru_cache", "functools.cache", "contextlib.contextmanager"})
_HARDWARE_SKIP = Guard.SOME_DEVICE | Guard.COUNT


def define_function(frame: Frame, statement: ir.Define) -> None:
    node = statement.function
    if node.decorators and ir.get_last_name(node.decorators[0]) == "overload":
        return
    decorators = [expressions.evaluate_reference(frame, decorator) for decorator in node.decorators]
    function = expressions.make_function(frame, node)
    function.guards = _get_skip_guards(node.decorators, decorators)
    if node.name == "cuda":  # whoever calls it has chosen the device
        function.guards |= Guard.SOME_DEVICE
    value: v.Value = function
    for decorator_node, decorator in zip(node.decorators[::-1], decorators[::-1], strict=True):
        decorator = calls.apply_function_alias(frame, decorator)
        name = _get_library_name(frame, decorator_node, decorator)
        if name in _BINDINGS:
            function.binding, function.manages_state = _BINDINGS[name], "cached" in name
        elif name in _STATE_MANAGERS:
            function.manages_state = True
        elif _is_followed(decorator, name):
            result = calls.call_value(frame, decorator_node, decorator, Arguments([value]))
            if type(result) in (v.Function, v.Transformed, v.Partial, v.Instance, v.ExternalObject):
                value = result
    if function.binding == "staticmethod" and value is not function:
        value = v.Partial(value, (), ())  # a partial does not bind `self`
    elif function.binding != "method":
        value = function
    frame.analysis.definitions.append((function, value))
    if not node.decorators or ir.get_last_name(node.decorators[0]) not in ("setter", "deleter"):
        variables.store_name(frame, ir.Name(node.line, node.column, node.name), value)


def _get_library_name(frame: Frame, node: ir.Expr, decorator: v.Value) -> str:
    """Return the name of an external decorator, whether or not it is called with options."""
    if decorator is v.UNKNOWN and type(node) is ir.Call and ir.get_root_name(node.function):
        decorator = expressions.evaluate_reference(frame, node.function)
    return (
        decorator.name
        if type(decorator) is v.External or type(decorator) is v.ExternalObject
        else ""
    )


def _is_followed(decorator: v.Value, name: str) -> bool:
    """Any other decorator is taken to leave the function as it is."""
    if type(decorator) is v.Member:
        return decorator.name in ("command", "defjvp")
    if name:
        return name in WRAPPERS or name in CUSTOM_DERIVATIVES or name.startswith("<")
    return type(decorator) in (v.Function, v.Partial, v.Bound, v.Instance, v.Class, v.OneOf)


def _get_skip_guards(nodes: list[ir.Expr], decorators: list[v.Value]) -> int:
    """Recognise `skipif(not cuda.is_available())`, `@require_gpu` and their like."""
    for node, decorator in zip(nodes, decorators, strict=True):
        words = [ir.get_last_name(node), *(node.keywords if type(node) is ir.Call else ())]
        is_about_hardware = any(
            map(is_hardware_name, words[:1] if type(decorator) is v.Partial else words)
        )
        if type(decorator) is v.Condition or (is_about_hardware and not _is_library(decorator)):
            return _HARDWARE_SKIP
    return 0


def _is_library(decorator: v.Value) -> bool:
    """`@torch.cuda.amp.autocast()` mentions hardware, and skips nothing."""
    return type(decorator) in (v.External, v.ExternalObject) and getattr(
        decorator, "name", ""
    ).startswith(("torch.", "jax."))


def define_class(frame: Frame, node: ir.ClassDef) -> None:
    bases = [_evaluate_base(frame, base) for base in node.bases]
    decorators = [expressions.evaluate_reference(frame, decorator) for decorator in node.decorators]
    parents = [base for base in bases if type(base) is v.Class]
    foreign = [base.name for base in bases if type(base) is v.External]
    foreign += [name for parent in parents for name in parent.external_bases]
    for decorator_node, decorator in zip(node.decorators, decorators, strict=True):
        inner = decorator.target if type(decorator) is v.Partial else decorator
        foreign.append(_get_library_name(frame, decorator_node, inner))
    changing = node.changing.union(*(parent.changing for parent in parents))

    outer_scope, outer_class, names = frame.scope, frame.defining, frame.variables
    if guards := _get_skip_guards(node.decorators, decorators):
        frame.scope = outer_scope.create_child(node, "then", guards)
    kind = v.Class(
        frame.heap, frame.trace.depth, {}, node, frame, frame.scope, [], tuple(foreign), changing
    )
    kind.mro += [kind, *classes.linearize_bases(parents)]
    # The body runs in the enclosing frame, whose own variables are put back afterwards.
    hidden = {name: names.get(name) for name in node.binds}
    frame.defining = kind
    for statement in node.body:
        frame.interpreter.run_body(frame, [statement])
    for name, old in hidden.items():
        if name in names:
            value = names.pop(name)
            kind.fields[name] = (
                variables.resolve_import(frame, value) if type(value) is v.Imported else value
            )
        if old is not None:
            names[name] = old
    frame.scope, frame.defining = outer_scope, outer_class
    variables.store_name(frame, ir.Name(node.line, node.column, node.name), kind)


def _evaluate_base(frame: Frame, node: ir.Expr) -> v.Value:
    return expressions.evaluate_reference(frame, node.base if type(node) is ir.Subscript else node)
