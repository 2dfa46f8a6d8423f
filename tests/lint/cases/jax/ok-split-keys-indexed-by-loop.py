# rules: key-reuse, constant-key
import jax.random as jr


def init(key, sizes):
    keys = jr.split(key, 2 * len(sizes))
    return [(jr.normal(keys[2 * i], (n,)), jr.normal(keys[2 * i + 1], (n,))) for i, n in enumerate(sizes)]
