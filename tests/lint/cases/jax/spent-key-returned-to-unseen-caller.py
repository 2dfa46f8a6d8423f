# rules: key-reuse
import jax.random as jr


def update(key, w):
    noise = jr.normal(key, w.shape)
    return key, w + noise  # expect: key-reuse
