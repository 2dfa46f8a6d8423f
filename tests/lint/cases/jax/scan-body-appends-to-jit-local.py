# rules: jit-state-mutation
import jax
import jax.numpy as jnp
from jax import lax


@jax.jit
def run(xs):
    seen = []

    def body(total, x):
        seen.append(x)  # expect: jit-state-mutation
        return total + x, None

    return lax.scan(body, 0.0, xs)[0]


run(jnp.ones(3))
