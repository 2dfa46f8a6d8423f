"""The libraries that start a program's `main`, or its workers."""

from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import SPAWN, ExternalCall
from jaxcheck_checkers.domain.frames import CallContext
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.interpreter import calls, functions, instances
from jaxcheck_checkers.interpreter.model_registry import method_model, model
from jaxcheck_checkers.library_models.default import create_external_object, invoke_callable

_SPAWN_CONTEXT = "<spawn context>"
_COMMAND = "<command>"


def _run_with_flags(call: ExternalCall, target: v.Value) -> v.Value:
    """Call a function whose parameters are the command line's flags."""
    function = functions.unwrap_function(target)
    flags = {name: v.Option(name, x) for name, x in function.defaults.items()} if function else {}
    return invoke_callable(call, target, Arguments([], dict(flags), has_unknown_arguments=True))


@model("absl.app.run")
def model_absl_run(call: ExternalCall) -> v.Value:
    return invoke_callable(call, call.get_argument(0, "main") or v.UNKNOWN, Arguments([v.UNKNOWN]))


@model("fire.Fire", "typer.run", "tyro.cli", "jsonargparse.CLI")
def model_fire(call: ExternalCall) -> v.Value:
    component = call.first
    if type(component) is v.Class:
        component = instances.construct_instance(
            call.frame, call.node, component, Arguments(has_unknown_arguments=True)
        )
    commands = [component]
    if type(component) is v.Container:
        commands = list(component.fields.values())
    elif type(component) is v.Instance:
        commands = [
            v.Bound(component, member)
            for name, member in component.kind.fields.items()
            if type(member) is v.Function and not str(name).startswith("_")
        ]
    return calls.run_alternatives(
        call.frame, call.node, commands, lambda one: _run_with_flags(call, one)
    )


@method_model("command")
def model_subcommand(call: ExternalCall) -> v.Value | None:
    owner = call.receiver or v.UNKNOWN
    group = owner if type(owner) is v.ExternalObject else functions.unwrap_function(owner)
    if group is None:
        return None
    decorator = create_external_object(call, _COMMAND)
    decorator.fields["group"] = group
    return decorator


@model(f"{_COMMAND}.__call__")
def model_add_subcommand(call: ExternalCall) -> v.Value:
    group = call.receiver.fields["group"] if type(call.receiver) is v.ExternalObject else None
    if isinstance(group, v.Object):
        commands = ops.get_known_items(group.fields.get("<commands>", v.UNKNOWN)) or ()
        call.frame.heap.write(group)
        group.fields["<commands>"] = v.Tuple((*commands, call.first))
    return call.first


@model("typer.Typer.__call__")
def model_typer_run(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.ExternalObject:
        calls.run_commands(call.frame, call.node, call.receiver)
    return v.UNKNOWN


@model("multiprocessing.get_context", "torch.multiprocessing.get_context")
def model_context(call: ExternalCall) -> v.Value:
    return create_external_object(
        call, _SPAWN_CONTEXT if ops.get_constant(call.first) == "spawn" else "multiprocessing"
    )


@model(
    "torch.multiprocessing.spawn",
    "multiprocessing.Process",
    f"{_SPAWN_CONTEXT}.Process",
    "threading.Thread",
)
def model_start_worker(call: ExternalCall) -> v.Value:
    is_spawn = call.name.endswith("spawn")
    target = call.get_argument(0, "fn") if is_spawn else call.get_argument(1, "target")
    given = ops.get_known_items(call.get_argument(1 if is_spawn else 3, "args") or v.Tuple(()))
    rank: list[v.Value] = [v.Derived(seed_provenance.RANK)] if is_spawn else []
    has_unknown_arguments = given is None or "kwargs" in call.arguments.keywords
    context = CallContext(
        call.frame.trace, SPAWN if is_spawn or _is_spawned(call) else "", call.location
    )
    arguments = Arguments([*rank, *(given or ())], {}, has_unknown_arguments)
    calls.call_value(call.frame, call.node, target or v.UNKNOWN, arguments, context)
    return v.UNKNOWN


def _is_spawned(call: ExternalCall) -> bool:
    return call.name.startswith(_SPAWN_CONTEXT) or (
        call.name.endswith("Process")
        and any(
            type(event) is ExternalCall
            and event.name.endswith("set_start_method")
            and ops.get_constant(event.first) == "spawn"
            for event in call.frame.events
        )
    )
