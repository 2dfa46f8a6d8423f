# rules: constant-key
import jax.random as jr


def init(size, rng_key=None):
    rng_key = jr.key(0) if rng_key is None else rng_key
    return jr.normal(rng_key, (size,))


print(init(3))
