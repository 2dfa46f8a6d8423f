"""Python's built-in functions."""

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import OrderTaint
from jaxcheck_checkers.domain.events import ExternalCall, UseOrder
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import attributes, calls, conditions, iteration
from jaxcheck_checkers.interpreter.device_literals import get_device_literals
from jaxcheck_checkers.interpreter.model_registry import method_model, model
from jaxcheck_checkers.interpreter.tracing import record_concretization
from jaxcheck_checkers.library_models.default import invoke_callable
from jaxcheck_checkers.library_specs.host_effects import TEXT_LIST_METHODS, TEXT_METHODS
from jaxcheck_checkers.library_specs.randomness import STRING_HASH


def _get_argument_element(call: ExternalCall, index: int = 0) -> v.Value:
    source = call.get_argument(index) or v.UNKNOWN
    return iteration.get_element(call.frame, call.get_argument_node(index), source)


def _get_argument_taint(call: ExternalCall, index: int = 0) -> OrderTaint | None:
    source = call.get_argument(index) or v.UNKNOWN
    return iteration.get_order_taint(call.frame, call.get_argument_node(index), source)


def _concretize_all(call: ExternalCall, operation: str) -> None:
    for index, value in enumerate(call.arguments.positional):
        record_concretization(call.frame, call.get_argument_node(index), value, operation)


@model("int", "float", "bool", "complex", "operator.index")
def model_convert(call: ExternalCall) -> v.Value:
    value = call.first
    _concretize_all(call, call.name)
    if (
        type(value) in (v.Entropy, v.Option, v.Condition, v.DeviceCount, v.Derived)
        or value is v.FIXED
    ):
        return value
    if type(value) is v.Constant:
        return value if type(value.value).__name__ == call.name else v.FIXED
    return v.UNKNOWN


@model("abs", "round", "pow", "divmod")
def model_arithmetic(call: ExternalCall) -> v.Value:
    return call.first if type(call.first) in (v.Entropy, v.Array) else v.UNKNOWN


@model("min", "max")
def model_extreme(call: ExternalCall) -> v.Value:
    if len(call.arguments.positional) > 1 or call.first == v.Array(v.TRACED):
        _concretize_all(call, call.name)
    return v.UNKNOWN


@model("sum", "any", "all")
def model_reduce(call: ExternalCall) -> v.Value:
    element = _get_argument_element(call)
    if call.name == "sum":
        return element if type(element) is v.Array else v.UNKNOWN
    return element if type(element) is v.Condition else v.UNKNOWN


@model("len")
def model_len(call: ExternalCall) -> v.Value:
    value = call.first
    if type(value) is v.ExternalObject and value.name == "jax.devices":
        return v.DeviceCount(0)
    assignment, order_taint = call.frame.assignment, call.scope.order_taint
    if order_taint and assignment and assignment.value is call.node:  # `index[name] = len(index)`
        target = assignment.targets[0]
        if type(target) is ir.Subscript and ir.unparse(target.base) == ir.unparse(
            call.get_argument_node(0)
        ):
            call.frame.events.append(
                UseOrder(call.frame, call.node, call.scope, order_taint, "index")
            )
    return v.UNKNOWN


@model("range")
def model_range(call: ExternalCall) -> v.Value:
    _concretize_all(call, "range")
    counts = [value for value in call.arguments.positional if type(value) is v.DeviceCount]
    stop = call.get_argument_node(0)
    is_length = (
        type(stop) is ir.Call and ir.get_last_name(stop) == "len" and len(stop.arguments) == 1
    )
    listing = (
        call.frame.variables.get(ir.unparse(stop.arguments[0]))
        if type(stop) is ir.Call and is_length
        else None
    )
    order_taint = listing.order_taint if type(listing) is v.Container else None
    return iteration.create_container(
        call.frame, "iterator", counts[0] if counts else v.UNKNOWN, order_taint
    )


@model("enumerate")
def model_enumerate(call: ExternalCall) -> v.Value:
    return iteration.create_container(
        call.frame,
        "iterator",
        v.Tuple((v.UNKNOWN, _get_argument_element(call))),
        _get_argument_taint(call),
    )


@model("zip", "itertools.product", "itertools.zip_longest")
def model_zip(call: ExternalCall) -> v.Value:
    items = tuple(_get_argument_element(call, i) for i in range(len(call.arguments.positional)))
    element = v.UNKNOWN if call.arguments.has_unknown_arguments else v.Tuple(items)
    return iteration.create_container(call.frame, "iterator", element, _get_argument_taint(call))


@model("list", "tuple", "collections.deque", "torch.nn.ModuleList")
def model_list(call: ExternalCall) -> v.Value:
    if not call.arguments.positional:
        return v.Container(
            call.frame.heap,
            call.frame.trace.depth,
            {},
            "list",
            scope=call.scope,
        )
    if call.name == "tuple" and (items := ops.get_known_items(call.first)) is not None:
        return v.Tuple(items)
    if type(call.first) is v.ExternalObject and call.first.name == "jax.devices":
        return call.first
    element = _get_argument_element(call)
    element = v.UNKNOWN if type(element) is v.DeviceCount else ops.widen(element)
    return iteration.create_container(call.frame, "list", element, _get_argument_taint(call))


@model("iter", "reversed", "itertools.cycle", "itertools.islice", "itertools.chain")
def model_iterator(call: ExternalCall) -> v.Value:
    return iteration.create_container(
        call.frame, "iterator", ops.widen(_get_argument_element(call)), _get_argument_taint(call)
    )


@model("itertools.count", "itertools.repeat")
def model_endless(call: ExternalCall) -> v.Value:
    return iteration.create_container(call.frame, "iterator", v.UNKNOWN)


@model("sorted", "natsort.natsorted", "numpy.sort", "numpy.unique")
def model_sorted(call: ExternalCall) -> v.Value | None:
    if call.name.startswith("numpy") and type(call.first) is not v.Container:
        return None
    return iteration.create_container(call.frame, "list", ops.widen(_get_argument_element(call)))


@model("set", "frozenset")
def model_set(call: ExternalCall) -> v.Value:
    if not call.arguments.positional:
        return v.Container(call.frame.heap, call.frame.trace.depth, {}, "set")
    return iteration.create_container(call.frame, "set", ops.widen(_get_argument_element(call)))


@model("dict", "collections.OrderedDict", "torch.nn.ModuleDict")
def model_dict(call: ExternalCall) -> v.Value:
    made = v.Container(call.frame.heap, call.frame.trace.depth, {}, "dict", scope=call.scope)
    source = call.first
    if type(source) is v.Container and source.kind == "dict":
        made.fields, made.rest = dict(source.fields), source.rest
    elif call.arguments.positional or call.arguments.has_unknown_arguments:
        pair = _get_argument_element(call)
        made.rest = ops.widen(pair.items[-1]) if type(pair) is v.Tuple and pair.items else v.UNKNOWN
    made.fields.update(call.arguments.keywords.items())
    return made


@model("collections.defaultdict", "collections.Counter")
def model_default_dict(call: ExternalCall) -> v.Value:
    makes_lists = call.first in (v.External("list"), v.External("set"))
    item = invoke_callable(call, call.first, Arguments()) if makes_lists else v.UNKNOWN
    return iteration.create_container(call.frame, "dict", item)


@model("map", "filter")
def model_map(call: ExternalCall) -> v.Value:
    items = [_get_argument_element(call, i) for i in range(1, len(call.arguments.positional))]
    outer = call.frame.scope
    call.frame.scope = outer.create_child(call.node, "loop")
    result = invoke_callable(
        call, call.first, Arguments(items, {}, call.arguments.has_unknown_arguments)
    )
    call.frame.scope = outer
    element = items[0] if call.name == "filter" and items else result
    return iteration.create_container(
        call.frame, "iterator", ops.widen(element), _get_argument_taint(call, 1)
    )


@model("next")
def model_next(call: ExternalCall) -> v.Value:
    attributes.record_write(
        call.frame, call.get_argument_node(0), call.first, None, v.UNKNOWN, "next"
    )
    return ops.widen(_get_argument_element(call))


@model("isinstance")
def model_isinstance(call: ExternalCall) -> v.Value:
    value, kind = call.first, call.get_argument(1) or v.UNKNOWN
    if test := conditions.find_device_test(call.frame, kind):
        return test
    if type(value) is v.Instance and type(kind) is v.Class and kind in value.kind.mro:
        return v.TRUE
    if type(value) is v.Constant and kind == v.External("str"):
        return v.Constant(type(value.value) is str)
    return v.UNKNOWN


@model("getattr")
def model_getattr(call: ExternalCall) -> v.Value:
    name = ops.get_constant(call.get_argument(1))
    if not isinstance(name, str):
        return v.UNKNOWN
    value = attributes.get_attribute(call.frame, call.node, call.first, name)
    if type(value) is v.Member:
        written = call.get_argument_node(0)
        base = written if isinstance(written, ir.Name | ir.Attribute) else ir.Literal(0, 0, None)
        return attributes.resolve_member(call.frame, ir.Attribute(0, 0, base, name), value)
    return value


@model("setattr", "object.__setattr__")
def model_setattr(call: ExternalCall) -> v.Value:
    name, value = ops.get_constant(call.get_argument(1)), call.get_argument(2) or v.UNKNOWN
    if isinstance(name, str):
        attributes.store_field(call.frame, call.get_argument_node(0), call.first, name, value)
    elif type(call.first) is v.Instance:  # any of its settings may now be different
        call.frame.heap.write(call.first)
        fields = call.first.fields
        fields.update({key: ops.widen(old) for key, old in fields.items()})
    return v.NONE


@model("super")
def model_super(call: ExternalCall) -> v.Value:
    frame = call.frame
    owner = call.first if call.arguments.positional else frame.function and frame.function.owner
    receiver = call.get_argument(1) or (frame.arguments[0] if frame.arguments else v.UNKNOWN)
    return v.Super(owner, receiver) if type(owner) is v.Class else v.UNKNOWN


@model("type")
def model_type(call: ExternalCall) -> v.Value:
    return call.first.kind if type(call.first) is v.Instance else v.UNKNOWN


@model("exec")
def model_exec(call: ExternalCall) -> v.Value:
    """Executed text may set any global, as configuration scripts do."""
    names = call.frame.variables
    if call.frame.function is None and len(call.arguments.positional) == 1:
        names.update({k: v.Option(k, x) for k, x in names.items() if type(x) is v.Constant})
    return v.NONE


@model("str", "repr", "format", "os.fspath")
def model_str(call: ExternalCall) -> v.Value:
    value = call.first
    if type(value) in (v.Entropy, v.Option) or get_device_literals(value):
        return value
    return v.Constant(str(value.value)) if type(value) is v.Constant else v.TEXT


@model("hash")
def model_hash(call: ExternalCall) -> v.Value:
    value = call.first
    parts = value.items if type(value) is v.Tuple else (value,)
    if any(ops.is_text(ops.get_default(part)) or part is v.PATH for part in parts):
        return v.Entropy(STRING_HASH, call.location)
    return next((part for part in parts if type(part) is v.Entropy), v.UNKNOWN)


@model("pickle.dumps", "json.dumps", "bytes")
@method_model("encode")
def model_serialize(call: ExternalCall) -> v.Value | None:
    """Bytes count as text: their hash differs in each run too."""
    return v.TEXT if call.method != "encode" or ops.is_text(call.receiver or v.UNKNOWN) else None


@model("print", "hasattr", "callable", "issubclass", "vars", "property")
def model_inspect(call: ExternalCall) -> v.Value:
    """These do not call what they are given."""
    return call.first if call.name == "vars" and type(call.first) is v.ExternalObject else v.UNKNOWN


@method_model("startswith")
def model_startswith(call: ExternalCall) -> v.Value | None:
    return conditions.find_device_test(call.frame, call.receiver or v.UNKNOWN, call.first)


@method_model(*TEXT_METHODS, *TEXT_LIST_METHODS)
def model_text_method(call: ExternalCall) -> v.Value | None:
    receiver = call.direct_receiver or v.UNKNOWN
    if call.method in ("format", "lower") and (
        get_device_literals(receiver) or type(receiver) is v.Option
    ):
        return receiver
    if call.method == "join":
        _get_argument_element(call)
    is_ambiguous = call.method in ("replace", "split", "format", "join", "decode")
    if (
        call.method == "split"
        and type(receiver) is not v.Tensor
        and type(receiver) is not v.NumpyArray
    ):
        is_ambiguous = bool(call.arguments.values()) and not ops.is_text(call.first)
    if is_ambiguous and not ops.is_text(receiver):
        return None
    if call.method in TEXT_LIST_METHODS:
        return iteration.create_container(call.frame, "list", v.TEXT)
    return v.TEXT


@model("functools.partial")
def model_partial(call: ExternalCall) -> v.Value:
    arguments = call.arguments
    keywords = dict(arguments.keywords)
    if arguments.has_unknown_arguments:
        keywords["**"] = v.UNKNOWN
    return v.Partial(call.first, tuple(arguments.positional[1:]), tuple(keywords.items()))


@model("functools.reduce")
def model_fold(call: ExternalCall) -> v.Value:
    calls.call_back(call.frame, call.node, call.first)
    return v.UNKNOWN
