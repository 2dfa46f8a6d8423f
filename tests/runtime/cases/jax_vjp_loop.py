# verdict: identical
import time
import jax
import jax.numpy as jnp
import numpy as np
inputs = np.sin(7 * np.linspace(-2, 2, 96 * 4, dtype=np.float32)).reshape(96, 4)
targets = inputs.sum(axis=1, keepdims=True)
params = {"w": jnp.full((4, 1), 0.1), "b": jnp.zeros(1)}


def loss_fn(params, x, y):
    return jnp.mean((x @ params["w"] + params["b"] - y) ** 2)

while True:
    loss, back = jax.vjp(lambda p: loss_fn(p, inputs, targets), params)
    params = jax.tree.map(lambda p, g: p - 0.1 * g, params, back(1.0)[0])
