"""Look members up in a class and its bases, and tell which framework it belongs to."""

from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.frontend import ir

LINEN_MODULE = "flax.linen.Module"
EQUINOX_MODULE = "equinox.Module"
TRAIN_STATE = "flax.training.train_state.TrainState"
_NAMED_TUPLE = "typing.NamedTuple"
STATIC_STATE_FIELDS = ("apply_fn", "tx")  # of Flax's `TrainState`
_PYTREES = frozenset(
    {
        _NAMED_TUPLE,
        "flax.struct.dataclass",
        "flax.struct.PyTreeNode",
        TRAIN_STATE,
        "chex.dataclass",
        "jax.tree_util.register_dataclass",
        EQUINOX_MODULE,
    }
)
_RECORDS = _PYTREES | {
    "dataclasses.dataclass",
    "attrs.define",
    "attr.dataclass",
    "pydantic.BaseModel",
    LINEN_MODULE,
}


def linearize_bases(bases: list[v.Class]) -> list[v.Class]:
    """Order the ancestors so that each comes after every class that extends it."""
    every = [ancestor for base in bases for ancestor in base.mro]
    return list(dict.fromkeys(reversed(every)))[::-1]


def find_member(kind: v.Class, name: str, after: v.Class | None = None) -> v.Value | None:
    lineage = kind.mro
    if after in lineage:
        lineage = lineage[lineage.index(after) + 1 :]
    for ancestor in lineage:
        if name in ancestor.fields:
            return ancestor.fields[name]
    return None


def find_method(instance: v.Instance, *names: str) -> v.Value | None:
    for name in names:
        if member := find_member(instance.kind, name):
            return bind_member(member, instance)
    return None


def bind_member(member: v.Value, receiver: v.Value) -> v.Value:
    """Return a class's member as it is seen through an instance or the class itself."""
    if type(member) is v.Function and member.binding != "method":
        if member.binding == "staticmethod":
            return member
        if member.binding == "classmethod" and type(receiver) is v.Instance:
            receiver = receiver.kind
        return v.Bound(receiver, member)
    if type(receiver) is v.Instance and type(member) in (v.Function, v.Transformed):
        return v.Bound(receiver, member)
    return member


def is_record(kind: v.Class) -> bool:
    """Whether the constructor is generated from the annotated fields."""
    return not _RECORDS.isdisjoint(kind.external_bases)


def is_pytree(kind: v.Class) -> bool:
    return not _PYTREES.isdisjoint(kind.external_bases)


def is_named_tuple(kind: v.Class) -> bool:
    return _NAMED_TUPLE in kind.external_bases


def inherits_fields(kind: v.Class) -> bool:
    """Whether an external base adds fields, which its constructor takes by keyword."""
    return any(base.endswith("TrainState") for base in kind.external_bases)


def is_nnx(value: v.Value | None) -> bool:
    if type(value) is v.Instance:
        return any(base.startswith("flax.nnx.") for base in value.kind.external_bases)
    return type(value) is v.ExternalObject and value.name.startswith("flax.nnx.")


def get_record_fields(kind: v.Class) -> dict[str, tuple[v.Class, ir.Parameter]]:
    """Return the annotated fields in the constructor's order, each with its class."""
    return {
        field.name: (ancestor, field)
        for ancestor in reversed(kind.mro)
        for field in ancestor.node.fields
    }


def get_field_spec(member: v.Value | None) -> v.ExternalObject | None:
    """Return the `field(...)` call that declares a member, if one does."""
    return member if type(member) is v.ExternalObject and member.name.endswith("field") else None


def is_static_field(kind: v.Class, name: str) -> bool:
    spec = get_field_spec(find_member(kind, name))
    options = spec.arguments.keywords if spec else {}
    return (
        options.get("pytree_node") == v.FALSE
        or options.get("static") == v.TRUE
        or "metadata" in options
        or name in STATIC_STATE_FIELDS
    )


def is_layer(kind: v.Class) -> bool:
    return LINEN_MODULE in kind.external_bases or is_torch_layer(kind)


def is_torch_layer(kind: v.Class) -> bool:
    return any(
        base.startswith(("torch.nn.", "lightning.LightningModule")) for base in kind.external_bases
    )
