# rules: constant-key, key-reuse
import jax.random as jr


class Noise:
    def __init__(self, seed):
        self.seed = seed

    def sample(self):
        return jr.normal(jr.PRNGKey(self.seed))  # expect: constant-key


noise = Noise(3)
print([noise.sample() for _ in range(3)])
