# rules: jit-tracer-escape
import jax
import jax.numpy as jnp
import numpy as np

import math


@jax.jit
def f(x, n):
    assert x.sum() > 0  # expect: jit-tracer-escape
    for _ in range(n):  # expect: jit-tracer-escape
        x = x * 2
    while jnp.abs(x).max() > 1:  # expect: jit-tracer-escape
        x = x / 2
    a = max(x[0], 0.0)  # expect: jit-tracer-escape
    b = x.mean().item()  # expect: jit-tracer-escape
    c = np.asarray(x)  # expect: jit-tracer-escape
    d = math.sqrt(x[0])  # expect: jit-tracer-escape
    e = (x[0] > 0) and (x[1] > 0)  # expect: jit-tracer-escape
    return a, b, c, d, e, x.tolist()  # expect: jit-tracer-escape
