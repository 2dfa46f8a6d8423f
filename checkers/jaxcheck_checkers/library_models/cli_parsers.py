"""The libraries through which users set a program's options."""

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeclareSeed, ExternalCall
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import instances
from jaxcheck_checkers.interpreter.device_literals import record_device_default
from jaxcheck_checkers.interpreter.model_registry import (
    ATTRIBUTE_MODELS,
    family_model,
    method_model,
    model,
    register_in,
)
from jaxcheck_checkers.library_models.default import create_external_object
from jaxcheck_checkers.library_models.stdlib import IDENTITY_DECORATOR
from jaxcheck_checkers.name_heuristics import is_run_seed_name

_NAMESPACE = "argparse.Namespace"
_FLAG_PREFIX = "--"  # an absl flag is kept among the variables of the module that defines it
_PARSER = "argparse.ArgumentParser"
_CLICK_OPTION = "<click option>"


def _declare_option(call: ExternalCall, default: v.Value) -> v.Option:
    """Return the option that `--long-name` declares."""
    spellings = [
        text for text in map(ops.get_constant, call.arguments.positional) if type(text) is str
    ]
    dest = ops.get_constant(call.arguments.keywords.get("dest"))
    longest = max(spellings, key=len, default="").partition("/")[0]
    name = dest if isinstance(dest, str) else longest.lstrip("-").replace("-", "_")
    record_device_default(call.frame, call.node, name, default)
    _record_seed_option(call, name)
    return v.Option(name, default)


def _record_seed_option(call: ExternalCall, name: str) -> None:
    if is_run_seed_name(name):
        call.frame.events.append(DeclareSeed(call.frame, call.node, call.scope, name))


@method_model("add_argument")
def model_add_argument(call: ExternalCall) -> v.Value:
    keywords = call.arguments.keywords
    is_required = "required" in keywords or not str(ops.get_constant(call.first)).startswith("-")
    default = v.UNKNOWN if is_required or "action" in keywords else v.NONE
    option = _declare_option(call, keywords.get("default", default))
    if type(call.receiver) is v.ExternalObject:
        call.frame.heap.write(call.receiver)
        call.receiver.fields[option.name] = option
    return v.UNKNOWN


@method_model("add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser")
def model_group(call: ExternalCall) -> v.Value | None:
    return call.receiver


@model(f"{_PARSER}.set_defaults")
def model_set_defaults(call: ExternalCall) -> v.Value:
    if type(call.receiver) is v.ExternalObject:
        call.frame.heap.write(call.receiver)
        fields = call.receiver.fields
        for name, value in call.arguments.keywords.items():
            is_command = type(value) is v.Function
            fields[name] = (
                ops.join(fields.get(name, value), value) if is_command else v.Option(name, value)
            )
    return v.NONE


@method_model("parse_args", "parse_known_args")
def model_parse(call: ExternalCall) -> v.Value:
    namespace = create_external_object(call, _NAMESPACE)
    if type(call.receiver) is v.ExternalObject:
        call.frame.heap.read(call.receiver)
        namespace.fields.update(call.receiver.fields)
    return namespace if call.method == "parse_args" else v.Tuple((namespace, v.UNKNOWN))


@model("types.SimpleNamespace", _NAMESPACE)
def model_namespace(call: ExternalCall) -> v.Value:
    made = create_external_object(call)
    made.fields.update(call.arguments.keywords.items())
    return made


@register_in(ATTRIBUTE_MODELS, _NAMESPACE)
def model_undeclared_option(frame: Frame, node: ir.Node, owner: v.Value, name: str) -> v.Value:
    return v.Option(name)


@register_in(ATTRIBUTE_MODELS, "absl.flags.FLAGS")
def model_absl_flags(frame: Frame, node: ir.Node, owner: v.Value, name: str) -> v.Value | None:
    if name.startswith(("mark_", "set_")):
        return None
    return frame.get_globals().variables.get(f"{_FLAG_PREFIX}{name}") or v.Option(name)


@family_model(lambda name: name.startswith("absl.flags.DEFINE"))
def model_absl_flag(call: ExternalCall) -> v.Value:
    name, default = (
        str(ops.get_constant(call.get_argument(0, "name"))),
        call.get_argument(1, "default"),
    )
    record_device_default(call.frame, call.node, name, default or v.UNKNOWN)
    _record_seed_option(call, name)
    flag, module = create_external_object(call), call.frame.get_globals()
    flag.fields["value"] = v.Option(name, default or v.UNKNOWN)
    call.frame.heap.write(module)
    module.variables[_FLAG_PREFIX + name] = flag.fields["value"]
    return flag


@model("click.option", "click.argument")
def model_click_option(call: ExternalCall) -> v.Value:
    keywords = call.arguments.keywords
    is_plain = call.name == "click.option" and keywords.keys().isdisjoint({"required", "is_flag"})
    option = _declare_option(call, keywords.get("default", v.NONE if is_plain else v.UNKNOWN))
    decorator = create_external_object(call, _CLICK_OPTION)
    decorator.fields[option.name] = option
    return decorator


@model(f"{_CLICK_OPTION}.__call__")
def model_add_click_option(call: ExternalCall) -> v.Value:
    fields = call.receiver.fields if type(call.receiver) is v.ExternalObject else {}
    return v.Partial(call.first, (), tuple((str(name), value) for name, value in fields.items()))


@model("click.command", "click.group")
def model_click_command(call: ExternalCall) -> v.Value:
    return (
        call.first
        if type(call.first) in (v.Function, v.Partial)
        else create_external_object(call, IDENTITY_DECORATOR)
    )


@model("typer.Option", "typer.Argument")
def model_typer_option(call: ExternalCall) -> v.Value:
    return v.Option("", call.get_argument(0, "default") or v.UNKNOWN)


@model("tyro.cli", "pyrallis.parse", "simple_parsing.parse", "draccus.parse")
def model_parse_record(call: ExternalCall) -> v.Value | None:
    kind = call.get_argument(0, "config_class")
    if type(kind) is not v.Class:
        return None
    for name in classes.get_record_fields(kind):
        _record_seed_option(call, name)
    return instances.create_options_instance(call.frame, kind)
