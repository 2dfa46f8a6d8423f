# rules: jit-state-mutation, jax-inplace-update
import jax
import jax.numpy as jnp
from flax import nnx

nnx.var_defaults(hijax=True)


class Counter(nnx.Module):
    def __init__(self):
        self.count = nnx.Variable(jnp.array(0))

    def __call__(self):
        self.count[...] += 1


@jax.jit
def tick(counter):
    counter()


tick(Counter())
