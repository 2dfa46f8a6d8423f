"""Read and write attributes and items."""

from jaxcheck_checkers.domain import classes, seed_provenance, tensor_types
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import Capture, Write
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Arguments
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.frontend.lower_expressions import CONSTRUCTORS
from jaxcheck_checkers.interpreter import calls, iteration, variables
from jaxcheck_checkers.interpreter.context_selection import is_relevant
from jaxcheck_checkers.interpreter.device_literals import apply_device_guards, get_device_literals
from jaxcheck_checkers.interpreter.model_registry import ATTRIBUTE_MODELS, find_item_model
from jaxcheck_checkers.library_specs import arrays
from jaxcheck_checkers.library_specs.aliases import ALIASES
from jaxcheck_checkers.library_specs.randomness import (
    ENVIRONMENT_PREFIX,
)
from jaxcheck_checkers.name_heuristics import is_rank_name, is_settings_name

WRAPPED_FIELD = "<wrapped>"  # the object that gives a wrapper the attributes that it lacks
_MAX_ATTRIBUTE_CHAIN = 4
# An unknown key selects a few entries, which do not represent a larger table.
_MAX_SAMPLED_TABLE_SIZE = 64


def get_attribute(frame: Frame, node: ir.Node, owner: v.Value, name: str) -> v.Value:
    if type(owner) is v.External:
        dotted = f"{owner.name}.{name}"
        if (hook := ATTRIBUTE_MODELS.get(owner.name)) and (value := hook(frame, node, owner, name)):
            return value
        return v.External(ALIASES.get(dotted, dotted))
    if type(owner) is v.Instance:
        return _get_instance_attribute(frame, node, owner, name)
    if type(owner) is v.ModuleRef:
        defining_frame = variables.find_module_defining(frame, owner.key, name)
        if defining_frame and defining_frame.variables.get(name) not in (
            None,
            v.Imported(owner.key, name),
        ):
            return variables.load_outer(frame, node, defining_frame, name)
        return variables.resolve_import(frame, v.Imported(owner.key, name))
    if type(owner) is v.Member:
        if owner.name.count(".") >= _MAX_ATTRIBUTE_CHAIN:
            return v.Member(v.UNKNOWN, name)
        return v.Member(owner.owner, f"{owner.name}.{name}")
    if type(owner) is v.Array:
        if name in arrays.STATIC_ATTRIBUTES:
            return v.STATIC
        if name in arrays.ARRAY_ATTRIBUTES or (name in ("step", "count") and not owner.is_leaf):
            return v.Array(owner.level)
        if name in arrays.STATE_ATTRIBUTES:
            return owner
    elif type(owner) is v.ExternalObject:
        frame.heap.read(owner)
        if name in owner.fields:
            _record_read(frame, node, owner, name)
            return owner.fields[name]
        if (hook := ATTRIBUTE_MODELS.get(owner.name)) and (value := hook(frame, node, owner, name)):
            _record_read(frame, node, owner, name)
            return value
    elif type(owner) is v.Class:
        if name == "__name__":
            return v.Constant(owner.node.name)
        if member := classes.find_member(owner, name):
            _record_read(frame, node, owner, name)
            return classes.bind_member(
                ops.widen(member) if name in owner.changing else member, owner
            )
    elif type(owner) is v.Super:
        receiver = owner.receiver
        kind = receiver.kind if type(receiver) is v.Instance else owner.after
        if member := classes.find_member(kind, name, owner.after):
            return classes.bind_member(member, receiver)
        if type(receiver) is v.Instance and WRAPPED_FIELD in receiver.fields:
            return get_attribute(frame, node, receiver.fields[WRAPPED_FIELD], name)
        return v.Member(receiver, name)
    elif type(owner) is v.OneOf:
        options = [option for option in owner.options if option != v.NONE]
        return ops.join_all([get_attribute(frame, node, option, name) for option in options])
    elif type(owner) is v.Transformed and type(owner.target) is v.Instance:
        return get_attribute(frame, node, owner.target, name)
    elif name == "type" and get_device_literals(owner):
        return owner
    elif type(owner) is v.Function and name == "__name__":
        return v.Constant(owner.node.name)
    elif type(owner) is v.Tensor or type(owner) is v.NumpyArray:
        if name == "device" and type(owner) is v.Tensor:
            return v.Constant("cpu") if owner.device == tensor_types.CPU else v.DEVICE
        if name in arrays.STATIC_ATTRIBUTES:
            return v.STATIC
        if name in ("T", "data", "grad"):
            return owner
    return v.Member(owner, name)


def resolve_member(frame: Frame, node: ir.Attribute, value: v.Member) -> v.Value:
    """Return what an unresolved attribute is worth when it is stored or passed, not called."""
    owner = value.owner
    if type(owner) is v.Entropy:
        return owner
    if type(owner) is v.Option and type(owner.default) is not v.Constant:
        return v.Option(node.name, v.UNKNOWN, owner.from_user)
    if type(owner) in (v.Instance, v.Class, v.ExternalObject) and node.name in (
        "apply",
        "init",
        "update",
    ):
        return value
    if type(owner) is v.ExternalObject and owner.name.startswith(ENVIRONMENT_PREFIX):
        return value  # such as `env.action_space`
    if owner is v.PATH:
        return v.PATH if node.name == "parent" else v.TEXT
    if node.name == "device":
        return v.Option("device") if _is_setting(node) else v.DEVICE
    if node.name in ("shape", "ndim", "dtype"):
        return v.STATIC
    if type(owner) is not v.Array and _is_setting(node):
        return v.Option(node.name)
    return v.Derived(seed_provenance.RANK) if is_rank_name(node.name) else v.UNKNOWN


def _is_setting(node: ir.Attribute) -> bool:
    base = node.base
    while type(base) is ir.Attribute and not is_settings_name(base.name):
        base = base.base
    return (type(base) is ir.Attribute or type(base) is ir.Name) and is_settings_name(base.name)


def _get_instance_attribute(
    frame: Frame, node: ir.Node, instance: v.Instance, name: str
) -> v.Value:
    kind = instance.kind
    frame.heap.read(instance)
    value = instance.fields.get(name)
    if value is None:
        member = classes.find_member(kind, name)
        if member is None or classes.get_field_spec(member):
            if WRAPPED_FIELD in instance.fields:
                return get_attribute(frame, node, instance.fields[WRAPPED_FIELD], name)
            return kind if name == "__class__" else v.Member(instance, name)
        if type(member) is v.Instance and (getter := classes.find_method(member, "__get__")):
            return calls.call_value(frame, node, getter, Arguments([instance, kind]))
        value = classes.bind_member(member, instance)
        if type(member) is v.Function and member.binding == "property":
            return calls.call_value(frame, node, value, Arguments())
        if type(value) is v.Bound:
            return value
    _record_read(frame, node, instance, name)
    return ops.widen(value) if name in kind.changing else value


def _record_read(frame: Frame, node: ir.Node, owner: v.Object, key: object) -> None:
    frame.heap.read(owner)
    if frame.trace.depth > owner.depth and owner not in frame.interpreter.placeholders:
        frame.events.append(Capture(frame, node, frame.scope, (owner, key)))


def get_item(frame: Frame, node: ir.Subscript, owner: v.Value, index: v.Value) -> v.Value:
    owner = ops.exclude_none(owner)
    key = index.value if type(index) is v.Constant else v.UNKNOWN
    is_slice = type(node.index) is ir.Operation and node.index.operator == "Slice"
    if type(owner) is v.Array:
        return owner
    if type(owner) is v.Tuple:
        if is_slice:
            bounds = ops.get_constant(index)
            if isinstance(bounds, tuple) and all(
                b is None or (type(b) is int and b) for b in bounds
            ):
                return v.Tuple(owner.items[slice(*bounds)])
            return iteration.create_container(frame, "list", ops.widen(ops.join_all(owner.items)))
        if type(key) is int and -len(owner.items) <= key < len(owner.items):
            return owner.items[key]
        return _widen_lookup(frame, ops.join_all(owner.items))
    if type(owner) is v.Container:
        # `items[i]`, for each `i` in `range(len(items))`, is a plain loop over them.
        is_iteration = owner.order_taint is frame.scope.order_taint is not None and not is_slice
        if owner.kind != "dict" and not is_iteration:
            iteration.record_order_use(frame, node, owner, "slice" if is_slice else "index")
        if is_slice:
            return iteration.create_container(
                frame, owner.kind, ops.widen(ops.join_elements(owner)), owner.order_taint
            )
        return get_entry(frame, node, owner, key)
    if type(owner) is v.OneOf:
        return ops.join_all([get_item(frame, node, option, index) for option in owner.options])
    if type(owner) is v.Keywords:
        return dict(owner.items).get(str(key), v.UNKNOWN)
    if type(owner) is v.Instance:
        if method := classes.find_method(owner, "__getitem__"):
            return calls.call_value(frame, node, method, Arguments([index]))
        if classes.is_named_tuple(owner.kind) and type(key) is int:
            return get_item(frame, node, v.Tuple(tuple(owner.fields.values())), index)
    elif type(owner) is v.Class:
        return owner  # a generic alias
    elif type(owner) is v.External or type(owner) is v.ExternalObject:
        if (hook := find_item_model(owner.name)) and (value := hook(frame, node, owner, index)):
            return value
        return owner if type(owner) is v.External and owner.name[0].isupper() else v.UNKNOWN
    elif type(owner) is v.Tensor and type(key) is not str:  # an index may remove the last dimension
        keeps_dimensions = (
            is_slice
            or index == v.NONE
            or (type(index) is v.Tuple and v.Tuple in map(type, index.items))
        )
        return v.Tensor(owner.device, owner.dtype, owner.has_dimensions and keeps_dimensions)
    elif owner in (v.STATIC, v.TEXT) or type(owner) in (v.Entropy, v.NumpyArray):
        return owner
    if type(key) is str and (
        type(owner) is v.Option or is_settings_name(ir.get_last_name(node.base))
    ):
        return v.Option(key)
    return v.UNKNOWN


def get_entry(frame: Frame, node: ir.Node, owner: v.Container, key: object) -> v.Value:
    frame.heap.read(owner)
    if key in owner.fields:
        _record_read(frame, node, owner, key)
        value = owner.fields[key]
        # A container may be filled in by code that is out of sight, such as `json.load`.
        return value if owner.rest is None else ops.widen(value)
    if key is not v.UNKNOWN and owner.kind == "dict":
        return ops.widen(owner.rest or v.UNKNOWN)
    if len(owner.fields) > _MAX_SAMPLED_TABLE_SIZE:
        return v.UNKNOWN
    return _widen_lookup(frame, ops.join_elements(owner))


def _widen_lookup(frame: Frame, value: v.Value) -> v.Value:
    """A table indexed by something unknown is a choice made at run time."""
    return ops.widen(apply_device_guards(frame, value, Guard.SOME_DEVICE))


def store_field(frame: Frame, node: ir.Node, owner: v.Value, key: object, value: v.Value) -> None:
    """Assign an attribute or an item. `node` is the target."""
    if type(owner) is v.OneOf:
        for option in owner.options:
            if option != v.NONE:
                store_field(frame, node, option, key, value)
        return
    if type(owner) is v.ModuleRef and (
        defining_frame := frame.interpreter.import_module(frame.analysis, owner.key)
    ):
        variables.store_outer(frame, node, defining_frame, str(key), value)
        return
    building = frame.code.name in CONSTRUCTORS and frame.arguments[:1] == (owner,)
    if not building:
        record_write(frame, node, owner, key, value)
    guards = frame.scope.guards
    if not isinstance(owner, v.Object) or guards & Guard.DEAD:
        return
    if type(owner) is v.Container and (key is v.UNKNOWN or owner.kind != "dict"):
        add_item(frame, owner, value)
        return
    old, value = owner.fields.get(key), apply_device_guards(frame, value, guards)
    if owner.heap is not frame.heap and _is_redundant(owner, key, old, value):
        return
    frame.heap.write(owner)
    is_certain = frame.scope.is_unconditional() and not frame.returns_early
    if old is None and not is_certain and type(owner) is v.Instance:
        old = classes.find_member(owner.kind, str(key))
    if old is None or (is_certain and (building or type(value) is not v.Constant)):
        owner.fields[key] = value
    else:
        is_fallback = guards & (Guard.NO_CUDA | Guard.DEVICE_TESTS | Guard.FLAG)
        owner.fields[key] = ops.join(
            apply_device_guards(frame, old, Guard.SOME_DEVICE if is_fallback else 0), value
        )


def _is_redundant(owner: v.Object, key: object, old: v.Value | None, value: v.Value) -> bool:
    """Whether a write tells nothing new. Leaving it out keeps a shared object shared."""
    if old is None and type(owner) is v.Instance:
        old = classes.find_member(owner.kind, str(key)) or v.UNKNOWN
    return old is not None and (
        value in ops.get_alternatives(old)
        or (v.UNKNOWN in ops.get_alternatives(old) and not is_relevant(value))
    )


def add_item(frame: Frame, owner: v.Container, item: v.Value) -> None:
    if frame.trace.depth > owner.depth:
        item = v.UNKNOWN  # a tracer is invalid outside its trace
    is_known = owner.rest is not None and item in ops.get_alternatives(owner.rest)
    if not frame.scope.guards & Guard.DEAD and (frame.scope.order_taint or not is_known):
        frame.heap.write(owner)
        owner.rest = item if owner.rest is None else ops.join(owner.rest, item)
        if owner.kind != "set" and frame.scope.order_taint and owner.scope is not frame.scope:
            owner.order_taint = frame.scope.order_taint


def extend_container(frame: Frame, node: ir.Node, owner: v.Container, source: v.Value) -> None:
    add_item(frame, owner, ops.widen(iteration.get_element(frame, node, source)))
    if owner.kind != "set" and (order_taint := iteration.get_order_taint(frame, node, source)):
        frame.heap.write(owner)
        owner.order_taint = order_taint


def record_write(
    frame: Frame, node: ir.Node, owner: v.Value, key: object, value: v.Value, method: str = ""
) -> None:
    outlives = frame.trace.depth > 0 and _outlives_trace(frame, node, owner)
    is_shared = isinstance(owner, v.Object) and not (
        type(owner) is v.Container and owner.is_local(frame, frame.scope)
    )
    if is_shared or type(owner) in (v.External, v.Array, v.Member) or outlives or frame.trace.depth:
        cell = (owner, key) if isinstance(owner, v.Object) else None
        frame.events.append(
            Write(frame, node, frame.scope, owner, key, value, cell, outlives, method)
        )


def _outlives_trace(frame: Frame, node: ir.Node, owner: v.Value) -> bool:
    """Whether the object being changed existed before the innermost trace began."""
    while type(owner) is v.Member:
        owner = owner.owner
    if owner is v.REF or type(owner) is v.Array or type(owner) is v.External:
        return False
    root = ir.get_root_name(node)
    defining_frame = frame.find_defining_frame(root.name) if root else None
    root_value = defining_frame.variables.get(root.name) if root and defining_frame else None
    if frame.trace.keeps_nnx_state and (classes.is_nnx(owner) or classes.is_nnx(root_value)):
        return False
    if type(root_value) is v.Instance and classes.LINEN_MODULE in root_value.kind.external_bases:
        return False  # linen threads its variables through `apply`
    placeholders = frame.interpreter.placeholders
    if isinstance(owner, v.Object) and owner not in placeholders and root_value not in placeholders:
        return owner.depth < frame.trace.depth
    if defining_frame and defining_frame.trace.depth < frame.trace.depth:
        return True
    if isinstance(root_value, v.Object) and root_value not in placeholders:
        return root_value.depth < frame.trace.depth
    return False
