"""Fits a line: faulty.py, corrected."""

import jax
import jax.numpy as jnp

inputs = jnp.linspace(-1, 1, 64)


def loss(weight, key):
    noisy = inputs + 0.1 * jax.random.normal(key, inputs.shape)
    return jnp.mean((weight * noisy - 3 * inputs) ** 2)


@jax.jit
def step(weight, key):
    jax.debug.print("weight {}", weight)
    return weight - 0.1 * jax.grad(loss)(weight, key)


if __name__ == "__main__":
    weight = jnp.zeros(1)
    for key in jax.random.split(jax.random.key(0), 100):
        weight = step(weight, key)
