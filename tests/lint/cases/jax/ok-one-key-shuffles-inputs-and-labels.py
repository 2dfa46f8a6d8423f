# rules: key-reuse
import jax.random as jr


def shuffle(key, x, y):
    return jr.permutation(key, x), jr.permutation(key, y)
