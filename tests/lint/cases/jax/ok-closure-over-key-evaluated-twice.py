# rules: key-reuse
import jax
import jax.numpy as jnp
import jax.random as jr


def update(key, w):
    def loss(p):
        return jnp.sum((p - jr.normal(key, p.shape)) ** 2)

    return loss(w), jax.grad(loss)(w)
