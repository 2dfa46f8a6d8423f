# rules: key-reuse, constant-key, jit-state-mutation
import jax.random as jr


def sample(key, scale):
    return scale * jr.normal(key, (3,))
