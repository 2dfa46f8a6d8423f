# rules: jit-tracer-escape
import jax
import jax.numpy as jnp
import optax

from flax.training.train_state import TrainState

tx = optax.chain(optax.clip(1.0), optax.sgd(learning_rate=lambda t: 0.1 * min(1.0, t / 10)))  # expect: jit-tracer-escape
state = TrainState.create(apply_fn=None, params=jnp.ones(2), tx=tx)


@jax.jit
def step(state):
    if state.step > 5:  # expect: jit-tracer-escape
        return state
    return state.apply_gradients(grads=state.params)


step(state)
