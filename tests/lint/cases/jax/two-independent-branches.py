# rules: key-reuse
import jax.random as jr


def augment(key, x, flip, jitter):
    if flip:
        x = x * jr.rademacher(key, ())
    if jitter:
        x = x + jr.normal(key)  # expect: key-reuse
    return x
