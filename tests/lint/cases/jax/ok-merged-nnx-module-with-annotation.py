# rules: jit-state-mutation
import jax
import jax.numpy as jnp
from flax import nnx


class Counter(nnx.Module):
    def __init__(self):
        self.count = nnx.Variable(jnp.array(0.0))

    def __call__(self, x):
        self.count[...] += 1
        return x


graphdef, state = nnx.split(Counter())


def apply(model: Counter, x):
    return model(x)


@jax.jit
def step(state, x):
    model = nnx.merge(graphdef, state)
    apply(model, x)
    return nnx.state(model)


state = step(state, jnp.ones(2))
