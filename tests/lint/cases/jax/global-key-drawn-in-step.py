# rules: key-reuse
import jax.numpy as jnp
import jax.random as jr

KEY = jr.key(0)


def noisy(x):
    return x + jr.normal(KEY, x.shape)  # expect: key-reuse


x = jnp.zeros(2)
for _ in range(3):
    x = noisy(x)
