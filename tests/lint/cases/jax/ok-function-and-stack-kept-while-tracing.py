# rules: jit-state-mutation
import jax
import jax.numpy as jnp

_stack = []


class Kernel:
    def init(self, x):
        self.step_fn = jax.vmap(jnp.sin)
        _stack.append(self)
        try:
            return self.step_fn(x)
        finally:
            _stack.pop()


jax.jit(Kernel().init)(jnp.ones(2))
