# rules: key-reuse
import jax.random as jr


def sample(key):
    a, b = jr.split(key)
    return jr.normal(a) + jr.normal(b) + jr.normal(key)  # expect: key-reuse
