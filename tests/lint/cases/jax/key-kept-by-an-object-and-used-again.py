# rules: key-reuse
import jax.random as jr


class Sampler:
    def __init__(self, key):
        self.key = key

    def draw(self):
        self.key, sub = jr.split(self.key)
        return jr.normal(sub)


key = jr.key(0)
sampler = Sampler(key)
other, _ = jr.split(key)  # expect: key-reuse
