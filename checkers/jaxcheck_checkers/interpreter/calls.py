"""Call any value: into the project, or out of it through a model of the library."""

from collections.abc import Callable

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import CALLBACK, ExternalCall
from jaxcheck_checkers.domain.frames import CallContext, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import functions, instances, tracing
from jaxcheck_checkers.interpreter.model_registry import get_models
from jaxcheck_checkers.library_specs.ignored_calls import IGNORED_CALLS, IGNORED_METHODS


def call_value(
    frame: Frame,
    node: ir.Node,
    target: v.Value,
    arguments: Arguments,
    context: CallContext | None = None,
) -> v.Value:
    if frame.interpreter.function_aliases:
        target = apply_function_alias(frame, target)
    if type(target) is v.External:
        return _call_external(frame, node, target.name, "", None, arguments, context)
    if type(target) is v.Member:
        owner, method = target.owner, target.name.rpartition(".")[2]
        prefix = owner.name if type(owner) is v.ExternalObject else ""
        return _call_external(
            frame, node, f"{prefix}.{target.name}", method, owner, arguments, context
        )
    if type(target) is v.Bound:
        if type(target.function) is v.Function and _is_abstract(target.function.node):
            name = target.function.node.name  # a subclass that is out of sight implements it
            return _call_external(frame, node, f".{name}", name, v.UNKNOWN, arguments, context)
        return call_value(frame, node, target.function, arguments.prepend(target.receiver), context)
    if type(target) is v.Function:
        result = functions.call_function(frame, node, target, arguments, context)
        run_commands(frame, node, target)
        return result
    if type(target) is v.Class:
        return instances.construct_instance(frame, node, target, arguments)
    if type(target) is v.Instance:
        if classes.LINEN_MODULE in target.kind.external_bases:
            run_setup(frame, node, target, context)
        if method_value := instances.find_call_method(target):
            return call_value(frame, node, method_value, arguments, context)
    elif type(target) is v.Partial:
        merged = arguments.prepend(*target.positional)
        merged.keywords = dict(target.keywords) | arguments.keywords
        merged.has_unknown_arguments |= merged.keywords.pop("**", None) is not None
        outer = frame.scope
        frame.scope = outer.create_child(node, "after", target.guards) if target.guards else outer
        result = call_value(frame, node, target.target, merged, context)
        frame.scope = outer if target.guards else frame.scope
        return result
    elif type(target) is v.Transformed:
        return tracing.call_transformed(frame, node, target, arguments, context)
    elif type(target) is v.ExternalObject:
        return _call_external(
            frame, node, f"{target.name}.__call__", "__call__", target, arguments, context
        )
    elif type(target) is v.OneOf:
        options = [option for option in target.options if option != v.NONE]
        return run_alternatives(
            frame,
            node,
            options,
            lambda one: call_value(frame, node, one, arguments, context),
            Guard.GUESSED,
        )
    elif type(target) is v.Option and functions.unwrap_function(target.default):
        return ops.join(call_value(frame, node, target.default, arguments, context), v.UNKNOWN)
    return _call_external(frame, node, "", "", None, arguments, context)


def apply_function_alias(frame: Frame, target: v.Value) -> v.Value:
    """Replace a function that the project's settings describe with the one that it acts as."""
    if type(target) is v.Function:
        owner = f"{target.owner.node.name}." if target.owner else ""
        dotted = f"{target.parent.module.key.replace('/', '.')}.{owner}{target.node.name}"
    elif type(target) is v.External:
        dotted = target.name
    else:
        return target
    function_aliases = frame.interpreter.function_aliases
    alias = function_aliases and function_aliases.find_alias(dotted)
    return v.External(alias) if alias else target


def run_alternatives(
    frame: Frame,
    node: ir.Node,
    options: list[v.Value],
    act: Callable[[v.Value], v.Value],
    guards: int = 0,
) -> v.Value:
    """Act on each option as the arms of one `if`: only one of them happens."""
    outer = rest = frame.scope
    results = []
    for option in options:
        arm = ir.Node(node.line, node.column)
        frame.scope = rest.create_child(arm, "then", guards) if len(options) > 1 else outer
        results.append(act(option))
        rest = rest.create_child(arm, "else")
    frame.scope = outer
    return ops.join_all(results)


def call_back(frame: Frame, node: ir.Node, target: v.Value, via: str = CALLBACK) -> v.Value:
    """Call what a library was handed, with arguments that it chooses."""
    return call_value(
        frame, node, target, Arguments(has_unknown_arguments=True), CallContext(frame.trace, via)
    )


def run_commands(frame: Frame, node: ir.Node, group: v.Object) -> None:
    """Run the subcommands of a click group or Typer application."""
    if group.fields and type(commands := group.fields.get("<commands>")) is v.Tuple:
        run_alternatives(
            frame, node, list(commands.items), lambda one: call_value(frame, node, one, Arguments())
        )


def run_setup(frame: Frame, node: ir.Node, module: v.Instance, context: CallContext | None) -> None:
    if setup := classes.find_method(module, "setup"):
        call_value(frame, node, setup, Arguments(), context)


def _call_external(
    frame: Frame,
    node: ir.Node,
    name: str,
    method: str,
    receiver: v.Value | None,
    arguments: Arguments,
    context: CallContext | None,
) -> v.Value:
    event = ExternalCall(
        frame, node, frame.scope, name, method, receiver, arguments, node is frame.discarded
    )
    event.context = context
    if name not in IGNORED_CALLS and (method not in IGNORED_METHODS or name[0] != "."):
        frame.events.append(event)
    for model in get_models(name, method):
        if (result := model(event)) is not None:
            event.result = result
            break
    return event.result


def _is_abstract(code: ir.Function) -> bool:
    if not code.body:
        return any(ir.get_last_name(decorator) == "abstractmethod" for decorator in code.decorators)
    return type(first := code.body[0]) is ir.Leave and first.exception == "NotImplementedError"
