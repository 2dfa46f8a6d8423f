# rules: jit-tracer-escape
import jax


def add_noise(x, rng=None):
    if not rng:  # expect: jit-tracer-escape
        return x
    return x + jax.random.normal(rng, x.shape)


def add_noise_if_given(x, rng=None):
    if rng is None:
        return x
    return x + jax.random.normal(rng, x.shape)


def create_key(seed=None):
    return jax.random.key(seed or 0)
