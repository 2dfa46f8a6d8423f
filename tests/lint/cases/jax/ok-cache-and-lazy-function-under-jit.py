# rules: jit-state-mutation
import jax
import jax.numpy as jnp

_kernel_cache = {}


class Sampler:
    def __init__(self):
        self.kernel = None

    def step(self, x):
        if self.kernel is None:
            self.kernel = lambda y: 2 * y
        _kernel_cache[x.shape] = "seen"
        return self.kernel(x)


print(jax.jit(Sampler().step)(jnp.ones(2)))
