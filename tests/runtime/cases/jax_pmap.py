# verdict: identical
import os
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
import jax
import jax.numpy as jnp
import numpy as np
inputs = np.sin(7 * np.linspace(-2, 2, 96 * 4, dtype=np.float32)).reshape(96, 4)
targets = inputs.sum(axis=1, keepdims=True)
params = {"w": jnp.full((4, 1), 0.1), "b": jnp.zeros(1)}


def loss_fn(params, x, y):
    return jnp.mean((x @ params["w"] + params["b"] - y) ** 2)

step = jax.pmap(lambda p, x, y: jax.tree.map(lambda a, g: a - 0.1 * jax.lax.pmean(g, "i"), p, jax.grad(loss_fn)(p, x, y)), "i")
params = jax.tree.map(lambda a: jnp.stack([a, a]), params)
while True:
    params = step(params, inputs.reshape(2, 48, 4), targets.reshape(2, 48, 1))
