# rules: key-reuse, jit-tracer-escape
import jax
import jax.numpy as jnp
import jax.random as jr
from jax import lax
from typing import NamedTuple


class Carry(NamedTuple):
    key: jax.Array
    x: jax.Array


def body(carry, _):
    key, sub = jr.split(carry.key)
    return Carry(key, carry.x + jr.normal(sub)), None


def other(carry, _):
    key, sub = jr.split(carry.key)
    return carry._replace(key=key, x=jr.normal(sub)), None


first, _ = lax.scan(body, Carry(jr.key(0), jnp.zeros(())), None, length=3)
print(lax.scan(other, first, None, length=3))
