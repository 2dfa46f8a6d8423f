# rules: jit-stale-capture
import jax
import jax.numpy as jnp


class Model:
    def __init__(self):
        self.scale = None
        self.apply = jax.jit(self._apply)

    def _apply(self, x):
        return x * self.scale

    def calibrate(self, x):
        self.scale = jnp.std(x)


model = Model()
for step in range(10):
    batch = jnp.ones(3)
    if step == 0:
        model.calibrate(batch)
    model.apply(batch)
