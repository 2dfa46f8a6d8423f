# rules: key-reuse
import jax.random as jr


def sample(key, x, y):
    return jr.choice(key, x, (2,), replace=False), jr.choice(key, y, (2,), replace=False)
