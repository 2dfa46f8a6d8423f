# rules: jit-host-state
import equinox as eqx
import jax
import jax.numpy as jnp
import time


class Net(eqx.Module):
    w: jax.Array

    def __call__(self, x):
        return self.w * x * time.time()  # expect: jit-host-state


params, static = eqx.partition(Net(jnp.ones(2)), eqx.is_array)


@jax.jit
def predict(params, x):
    return eqx.combine(params, static)(x)


predict(params, 1.0)
