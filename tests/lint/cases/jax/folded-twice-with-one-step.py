# rules: key-reuse
import jax.random as jr


def step(key, t):
    mask = jr.bernoulli(jr.fold_in(key, t))
    noise = jr.normal(jr.fold_in(key, t))  # expect: key-reuse
    return mask * noise
