"""Sources of entropy and of arbitrary order, and small helpers that pass values through."""

from msgspec.structs import replace

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import OrderTaint
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import attributes, calls, iteration
from jaxcheck_checkers.interpreter.model_registry import (
    ITERATION_MODELS,
    family_model,
    item_model,
    method_model,
    model,
    register_in,
)
from jaxcheck_checkers.interpreter.tracing import record_concretization
from jaxcheck_checkers.library_models.default import call_callbacks, create_external_object
from jaxcheck_checkers.library_specs import host_effects, randomness
from jaxcheck_checkers.library_specs.transforms import TRANSPARENT

_SCALAR_DRAWS = ("randint", "randrange", "getrandbits", "random", "rand", "choice", "uniform")
_CONVERTERS = ("hashlib.", "zlib.", "struct.", "binascii.", "math.", "int.from_bytes")
IDENTITY_DECORATOR = "<same>"  # a decorator that leaves its function as it is


@model(*randomness.ENTROPY_SOURCES)
def model_entropy(call: ExternalCall) -> v.Value:
    return v.Entropy(randomness.ENTROPY_SOURCES[call.name], call.location)


@model(*(name for name in randomness.EXPLICIT_DRAWS if name.endswith(_SCALAR_DRAWS)))
def model_scalar_draw(call: ExternalCall) -> v.Value | None:
    """It may become a seed. Draws with a shape are data, and are left to their library's model."""
    stream, count = randomness.EXPLICIT_DRAWS[call.name], len(call.arguments.positional)
    if stream == randomness.TORCH:
        shape = ops.get_constant(call.arguments.positional[-1]) if count else None
        is_scalar = shape in ((), (1,)) and "generator" not in call.arguments.keywords
    elif stream == randomness.NUMPY:
        most = 2 if call.name.endswith(("randint", "uniform")) else 0
        is_scalar = count <= most and "size" not in call.arguments.keywords
    else:
        is_scalar = not call.name.endswith("choice")
    source = f"{randomness.STREAM_TITLES[stream]} unseeded global stream"
    return v.Entropy(source, call.location, stream) if is_scalar else None


@family_model(lambda name: name.startswith(_CONVERTERS))
def model_convert(call: ExternalCall) -> v.Value:
    if call.name.startswith("math.") and call.name != "math.prod":
        record_concretization(call.frame, call.get_argument_node(0), call.first, "float")
    return next((x for x in call.arguments.values() if type(x) is v.Entropy), v.UNKNOWN)


@model(*randomness.GENERATORS, *randomness.ENVIRONMENT_MAKERS, *host_effects.LOGGERS)
def model_object(call: ExternalCall) -> v.Value:
    return create_external_object(call)


@family_model(lambda name: name.startswith("gymnasium.wrappers."))
def model_wrapped_environment(call: ExternalCall) -> v.Value:
    return call.first


@model(*host_effects.LISTINGS)
def model_listing(call: ExternalCall) -> v.Value:
    return _create_listing(call, v.UNKNOWN if call.name == "os.scandir" else v.TEXT)


@method_model(*host_effects.LISTING_METHODS)
def model_path_listing(call: ExternalCall) -> v.Value:
    return _create_listing(call, v.PATH)


def _create_listing(call: ExternalCall, element: v.Value) -> v.Container:
    order_taint = OrderTaint(
        call.location, call.callee_text, "walk" if call.name == "os.walk" else "listing"
    )
    return iteration.create_container(call.frame, "list", element, order_taint)


@model("concurrent.futures.as_completed")
@method_model("imap_unordered")
def model_completion_order(call: ExternalCall) -> v.Value:
    call_callbacks(call)
    order_taint = OrderTaint(call.location, call.callee_text, "completion")
    return iteration.create_container(call.frame, "iterator", v.UNKNOWN, order_taint)


@model("os.walk")
def model_walk(call: ExternalCall) -> v.Value:
    # Sorting the subfolders in place orders the walk itself, so the two share one disorder.
    directories = _create_listing(call, v.TEXT)
    step = v.Tuple((v.TEXT, directories, _create_listing(call, v.TEXT)))
    return iteration.create_container(call.frame, "iterator", step, directories.order_taint)


@model("open")
def model_open(call: ExternalCall) -> v.Value:
    mode = ops.get_constant(call.get_argument(1, "mode") or v.Constant("r"))
    return create_external_object(call) if isinstance(mode, str) and "b" not in mode else v.UNKNOWN


@register_in(ITERATION_MODELS, "open")
def model_lines(frame: Frame, node: ir.Node, file: v.ExternalObject) -> v.Value:
    return v.TEXT


@model("open.read", "open.readline")
def model_read(call: ExternalCall) -> v.Value:
    return v.TEXT


@model("pathlib.Path")
def model_path(call: ExternalCall) -> v.Value:
    return v.PATH


@family_model(lambda name: name.startswith("os.path.") and name.endswith(("join", "name", "path")))
def model_path_text(call: ExternalCall) -> v.Value:
    return v.TEXT


@item_model("os.environ", "jax.devices", "pandas.")
def model_indexing_call(frame: Frame, node: ir.Node, owner: v.Value, index: v.Value) -> v.Value:
    """Indexing these is a call of `__getitem__`, which rules and models look at."""
    method = attributes.get_attribute(frame, node, owner, "__getitem__")
    return calls.call_value(frame, node, method, v.Arguments([index]))


@model(*host_effects.ENVIRONMENT_READS)
def model_environment(call: ExternalCall) -> v.Value:
    return v.Option(
        str(ops.get_constant(call.first)), call.get_argument(1) or v.UNKNOWN, from_user=False
    )


@model(*TRANSPARENT, "tqdm.tqdm", "rich.progress.track", "functools.update_wrapper")
def model_transparent(call: ExternalCall) -> v.Value:
    value = call.first
    if not call.arguments.positional:
        return create_external_object(call, IDENTITY_DECORATOR)
    if call.name.startswith(("copy.", "dataclasses.")) and isinstance(
        value, v.Instance | v.Container
    ):
        fields = value.fields | call.arguments.keywords
        return replace(value, heap=call.frame.heap, depth=call.frame.trace.depth, fields=fields)
    return value


@model("functools.wraps", "functools.lru_cache", "functools.cache")
def model_decorator(call: ExternalCall) -> v.Value:
    if call.name.endswith("cache") and type(call.first) is v.Function:
        return call.first
    return create_external_object(call, IDENTITY_DECORATOR)


@model(f"{IDENTITY_DECORATOR}.__call__")
def model_same(call: ExternalCall) -> v.Value:
    return call.first


@model("typing.cast", "equinox.tree_at")
def model_second(call: ExternalCall) -> v.Value:
    return call.get_argument(1) or v.UNKNOWN


@family_model(lambda name: name.endswith(("field", "pydantic.Field")) and name[0] != ".")
def model_field(call: ExternalCall) -> v.Value:
    return create_external_object(call, "field")


@model("pandas.DataFrame", "pandas.concat", "pandas.read_csv", "pandas.read_parquet")
def model_data_frame(call: ExternalCall) -> v.Value:
    return create_external_object(call, "pandas.DataFrame")


@family_model(lambda name: name.startswith("pandas.DataFrame."))
def model_data_frame_method(call: ExternalCall) -> v.Value | None:
    same_kind = (
        "dropna",
        "copy",
        "drop",
        "reset_index",
        "sample",
        "groupby",
        "query",
        "__getitem__",
    )
    return call.receiver if call.method in same_kind else None
