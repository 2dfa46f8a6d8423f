# rules: jit-side-effect, jit-state-mutation
import jax
import jax.numpy as jnp

OPTIONS = {}


@jax.jit
def create_state(key):
    OPTIONS["recurrent"] = True
    print("building the network")
    return jax.random.normal(key, (4,))


@jax.jit
def train(state):
    print("starting the run")
    return jax.lax.scan(lambda x, _: (jnp.tanh(x), None), state, length=100)
