# rules: jit-stale-capture
import jax
from functools import partial


class Chain:
    def __init__(self):
        self.steps = 1

    def _advance(self, x, scale):
        return x * scale * self.steps

    def run(self, steps):
        self.steps = steps
        return jax.jit(partial(self._advance, scale=2.0))(1.0)


chain = Chain()
print(chain.run(2), chain.run(3))
