# rules: jax-inplace-update
import jax.numpy as jnp
from jax import lax


def body(buffer, i):
    buffer[i] = 1.0  # expect: jax-inplace-update
    return buffer, None


lax.scan(body, jnp.zeros(3), jnp.arange(3))


class Table:
    def __init__(self):
        self.q = jnp.zeros((2, 2))

    def update(self, s, a):
        self.q[s, a] += 1.0  # expect: jax-inplace-update


params = {"w": jnp.zeros(2)}
params["w"][0] = 1.0  # expect: jax-inplace-update
