# rules: key-reuse
import jax.random as jr


def noise(key):
    other = key
    x = jr.normal(key)
    return x + jr.uniform(other)  # expect: key-reuse
