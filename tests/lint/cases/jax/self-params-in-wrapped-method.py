# rules: jit-stale-capture
import jax
import jax.numpy as jnp


class Model:
    def __init__(self):
        self.w = jnp.ones(2)
        self.predict = jax.jit(self._predict)

    def _predict(self, x):
        return self.w @ x  # expect: jit-stale-capture

    def fit(self, x):
        for _ in range(3):
            self.w = self.w - 0.1 * self.predict(x)


Model().fit(jnp.ones(2))
