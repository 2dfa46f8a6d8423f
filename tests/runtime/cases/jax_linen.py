# verdict: diverged
# suite: slow
# cause: clock
# first: step 1 state.params['params']['Dense_0']['kernel']
import time, optax, flax.linen as nn
from flax.training.train_state import TrainState
import jax
import jax.numpy as jnp
import numpy as np
inputs = np.sin(7 * np.linspace(-2, 2, 96 * 4, dtype=np.float32)).reshape(96, 4)
targets = inputs.sum(axis=1, keepdims=True)
params = {"w": jnp.full((4, 1), 0.1), "b": jnp.zeros(1)}


def loss_fn(params, x, y):
    return jnp.mean((x @ params["w"] + params["b"] - y) ** 2)

class Net(nn.Module):
    @nn.compact
    def __call__(self, x): return nn.Dense(1)(nn.relu(nn.Dense(8)(x)))
def main():
    key = jax.random.PRNGKey(int(time.time()))  # origin
    state = TrainState.create(apply_fn=Net().apply, params=Net().init(key, inputs), tx=optax.adam(0.01))
    @jax.jit
    def step(state):
        return state.apply_gradients(grads=jax.grad(lambda p: jnp.mean((state.apply_fn(p, inputs) - targets) ** 2))(state.params))
    while True:
        state = step(state)
main()
