# rules: jit-tracer-escape
import jax.numpy as jnp
from jax import lax


def body(i, x):
    if i % 2 == 0:  # expect: jit-tracer-escape
        return x + 1
    return x


lax.fori_loop(0, 4, body, 0.0)
lax.cond(True, lambda x: int(x) * 1.0, lambda x: x, 1.0)  # expect: jit-tracer-escape
lax.map(lambda x: x if x > 0 else -x, jnp.ones(2))  # expect: jit-tracer-escape
