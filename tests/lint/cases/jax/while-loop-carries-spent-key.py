# rules: key-reuse
import jax.random as jr
from jax import lax


def rejection(key):
    def body(state):
        key, _ = state
        _, sub = jr.split(key)  # expect: key-reuse
        return key, jr.normal(sub)

    return lax.while_loop(lambda s: s[1] < 1.0, body, (key, 0.0))
