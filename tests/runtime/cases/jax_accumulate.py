# verdict: diverged
# suite: slow
# cause: numpy-rng
import jax
import jax.numpy as jnp
import numpy as np
inputs = np.sin(7 * np.linspace(-2, 2, 96 * 4, dtype=np.float32)).reshape(96, 4)
targets = inputs.sum(axis=1, keepdims=True)
params = {"w": jnp.full((4, 1), 0.1), "b": jnp.zeros(1)}


def loss_fn(params, x, y):
    return jnp.mean((x @ params["w"] + params["b"] - y) ** 2)

grad = jax.jit(lambda p, acc, x, y: jax.tree.map(jnp.add, acc, jax.grad(loss_fn)(p, x, y)))
for step in range(6):
    acc = jax.tree.map(jnp.zeros_like, params)
    for micro in range(4):
        x = inputs + (step == 2 and micro == 3) * np.random.rand()  # origin
        acc = grad(params, acc, x, targets)
    params = jax.tree.map(lambda p, g: p - 0.01 * g, params, acc)
