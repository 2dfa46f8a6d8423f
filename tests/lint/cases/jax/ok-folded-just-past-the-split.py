# rules: key-reuse
import jax.random as jr


def ask(key, size):
    keys = jr.split(key, size)
    return keys, jr.normal(jr.fold_in(key, size))
