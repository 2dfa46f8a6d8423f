# rules: jit-tracer-escape
import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def pick(x, n):
    kept = np.where(x > 0, x, 0)  # expect: jit-tracer-escape
    total = np.dot(x, x)  # expect: jit-tracer-escape
    blank = np.zeros_like(x)  # expect: jit-tracer-escape
    return [v for v in x if v > 0], kept, total, blank, bool(n)  # expect: jit-tracer-escape


pick(jnp.ones(2), 1)
