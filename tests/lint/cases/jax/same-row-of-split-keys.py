# rules: key-reuse
import jax.random as jr


def init(key):
    keys = jr.split(key, 3)
    w = jr.normal(keys[0], (2, 2))
    b = jr.normal(keys[1], (2,))
    return w, b, jr.normal(keys[1], (2,))  # expect: key-reuse
