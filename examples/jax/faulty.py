"""Fits a line. The noise is frozen into the step, and differs in each run. See fixed.py."""

import jax
import jax.numpy as jnp
import numpy as np

inputs = jnp.linspace(-1, 1, 64)


def loss(weight):
    noisy = inputs + np.random.normal(scale=0.1, size=inputs.shape)
    return jnp.mean((weight * noisy - 3 * inputs) ** 2)


@jax.jit
def step(weight):
    print("weight", weight)
    return weight - 0.1 * jax.grad(loss)(weight)


if __name__ == "__main__":
    weight = jnp.zeros(1)
    for _ in range(100):
        weight = step(weight)
