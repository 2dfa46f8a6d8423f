# rules: key-reuse
import jax.random as jr
from jax import lax


def body(carry, _):
    key, x = carry
    _, sub = jr.split(key)  # expect: key-reuse
    return (sub, x + jr.normal(sub)), None  # optional: key-reuse


lax.scan(body, (jr.key(0), 0.0), None, length=3)
