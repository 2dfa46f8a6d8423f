# verdict: identical
# suite: slow
import jax
import jax.numpy as jnp
import numpy as np
inputs = np.sin(7 * np.linspace(-2, 2, 96 * 4, dtype=np.float32)).reshape(96, 4)
targets = inputs.sum(axis=1, keepdims=True)
params = {"w": jnp.full((4, 1), 0.1), "b": jnp.zeros(1)}


def loss_fn(params, x, y):
    return jnp.mean((x @ params["w"] + params["b"] - y) ** 2)


@jax.jit
def train_step(params, x, y):
    loss, grads = jax.value_and_grad(loss_fn)(params, x, y)
    return jax.tree.map(lambda p, g: p - 0.1 * g, params, grads), loss

for step in range(8):
    x = inputs if step < 3 else inputs + np.random.rand()
    params, loss = train_step(params, x, targets)
