# verdict: diverged
# suite: slow
# cause: numpy-rng
import optax
import jax
import jax.numpy as jnp
import numpy as np
inputs = np.sin(7 * np.linspace(-2, 2, 96 * 4, dtype=np.float32)).reshape(96, 4)
targets = inputs.sum(axis=1, keepdims=True)
params = {"w": jnp.full((4, 1), 0.1), "b": jnp.zeros(1)}


def loss_fn(params, x, y):
    return jnp.mean((x @ params["w"] + params["b"] - y) ** 2)

def main(params):
    opt = optax.adam(0.01); state = opt.init(params)
    grad = jax.jit(jax.grad(loss_fn)); average = [np.zeros((4, 1)), np.zeros(1)]
    for i in range(6):
        updates, state = opt.update(grad(params, inputs, targets), state)
        params = optax.apply_updates(params, updates)
        rate = np.random.rand()  # origin
        average = [a + rate * np.asarray(params[k]) for a, k in zip(average, "wb")]
main(params)
