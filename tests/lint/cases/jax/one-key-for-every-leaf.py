# rules: key-reuse
import jax
import jax.random as jr


def perturb(key, params):
    return jax.tree.map(lambda p: p + jr.normal(key, p.shape), params)  # expect: key-reuse
