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

for e in (0.0, 0.1):
    print(jax.grad(loss_fn)(params, inputs + e, targets))
def body(p, x): return jax.tree.map(lambda a, g: a - 0.1 * g, p, jax.grad(loss_fn)(p, x, targets)), None
params, _ = jax.lax.scan(body, params, inputs + np.random.rand(5, 1, 4).astype("float32"))  # origin
