"""Which arguments of an external call are keys, and what the call does with them."""

from collections.abc import Iterator

from jaxcheck_checkers.dataflow.prng_keys.uses import DRAW, ESCAPE, FOLD, SPLIT
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.library_specs.arrays import ARRAY_METHODS, AT_UPDATES, MUTATING_METHODS
from jaxcheck_checkers.library_specs.randomness import KEY_NON_DRAWS
from jaxcheck_checkers.name_heuristics import is_key_keeper, is_key_name

RNGS = "flax.nnx.Rngs"
_KEY_KEYWORDS = parse_name_set("key rng rng_key prng_key seed")
_DATA_METHODS = MUTATING_METHODS | ARRAY_METHODS | AT_UPDATES
_DROPOUT_OFF = {"train": v.FALSE, "training": v.FALSE, "deterministic": v.TRUE}
_FIXED_COLLECTIONS = ("batch_stats", "cache")  # Flax draws nothing for them
# A distribution estimates its entropy from a sample if it is given a key.
SAMPLING_METHODS = ("sample", "sample_and_log_prob", "entropy")
_KEY_LIBRARIES = ("numpyro.", "blackjax.", "distrax.", "gymnax.", "optax.tree", "brax.")


def touches_keys(call: ExternalCall) -> bool:
    if call.name.startswith("jax.random.") or call.name == RNGS or call.method == "init":
        return True
    node = call.node
    return type(node) is ir.Call and (
        "rngs" in node.keywords
        or (call.method in SAMPLING_METHODS and "seed" in node.keywords)
        or any(is_key_name(ir.get_last_name(x)) for x in (*node.arguments, *node.keywords.values()))
    )


def iter_consumed_keys(
    call: ExternalCall, node: ir.Call
) -> Iterator[tuple[str, ir.Expr, ir.Expr | None]]:
    """Yield each kind of use, with the key and the data that goes with it."""
    first = node.arguments[0] if node.arguments else node.keywords.get("key")
    second = node.arguments[1] if len(node.arguments) > 1 else None
    name = call.name
    if name.startswith("jax.random."):
        if first is None or (name in KEY_NON_DRAWS and not name.endswith(("split", "fold_in"))):
            return
        if name.endswith("split"):
            yield SPLIT, first, second or node.keywords.get("num") or ir.Literal(0, 0, 2)
        elif name.endswith("fold_in"):
            yield FOLD, first, second or node.keywords.get("data")
        else:
            yield DRAW, first, second
    elif call.method in ("init", "init_with_output") and first and _is_flax(call, first):
        yield from ((DRAW, key, call.receiver_node) for key in _list_keys(first))  # type: ignore[misc]
    elif call.method == "apply" and "rngs" in node.keywords:
        if not any(call.arguments.keywords.get(flag) == off for flag, off in _DROPOUT_OFF.items()):
            rngs = call.arguments.keywords.get("rngs")
            is_empty = type(rngs) is v.Container and not rngs.fields and rngs.rest is None
            yield from (
                (DRAW, key, None) for key in _list_keys(node.keywords["rngs"]) if not is_empty
            )
    elif name.startswith("equinox.nn.") and "key" in node.keywords:
        if not call.method or "Dropout" in name:
            yield DRAW, node.keywords["key"], None
    elif first and ".initializers." in name and call.method == "__call__":
        if not name.endswith(("constant.__call__", "zeros_init.__call__", "ones_init.__call__")):
            yield DRAW, first, None
    elif call.method in SAMPLING_METHODS and (keys := _list_keyword_keys(node)):
        yield from ((DRAW, key, None) for key in keys)
    elif call.method == "sample" and first and call.name[0] == "." and _is_key(call.first, first):
        yield DRAW, first, None
    elif _may_consume(call, node):
        yield from ((ESCAPE, key, None) for key in (*node.arguments, *_list_keyword_keys(node)))


def _list_keyword_keys(node: ir.Call) -> list[ir.Expr]:
    named = (key for name, key in node.keywords.items() if name in _KEY_KEYWORDS)
    return [key for key in named if is_key_name(ir.get_last_name(key)) or type(key) is ir.Name]


def _list_keys(node: ir.Expr) -> list[ir.Expr]:
    if type(node) is not ir.DictDisplay:
        return [node]
    return [
        value
        for key, value in zip(node.keys, node.values, strict=True)
        if not (type(key) is ir.Literal and key.value in _FIXED_COLLECTIONS)
    ]


def _is_flax(call: ExternalCall, first: ir.Expr) -> bool:
    """Optimizers have an `init` too, which takes parameters."""
    owner = call.direct_receiver
    if type(owner) is v.Instance or type(owner) is v.ExternalObject:
        kinds = owner.kind.external_bases if isinstance(owner, v.Instance) else (owner.name,)
        return any(kind.startswith(("flax.linen.", "haiku.")) for kind in kinds)
    return is_key_name(ir.get_last_name(first)) and "flax" in call.frame.module.libraries


def _may_consume(call: ExternalCall, node: ir.Call) -> bool:
    is_unseen = call.name == "" or call.name.startswith((".", *_KEY_LIBRARIES))
    last = ir.get_last_name(node.function)
    return (
        is_unseen
        and not last[:1].isupper()
        and not is_key_keeper(last)
        and last not in _DATA_METHODS
    )


def _is_key(value: v.Value, node: ir.Expr) -> bool:
    """A distribution's `sample` takes a key first, and a replay buffer's takes a size."""
    return (value is v.UNKNOWN or type(value) is v.Array) and is_key_name(ir.get_last_name(node))
