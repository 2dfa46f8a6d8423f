# rules: key-reuse, constant-key
import jax.random as jr


def run(key):
    key, *subkeys = jr.split(key, 3)
    a = jr.normal(subkeys[0])
    b = jr.normal(subkeys[1])
    keys = list(jr.split(key, 2))
    return a + b + jr.normal(keys.pop()) + jr.normal(keys.pop())
