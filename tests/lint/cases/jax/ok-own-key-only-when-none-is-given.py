# rules: key-reuse
import jax.random as jr


class Agent:
    def loss(self, batch, rng=None):
        rng = rng if rng is not None else self.rng
        return jr.normal(rng, batch.shape)

    def update(self, batch, step):
        new_rng, rng = jr.split(self.rng)
        return new_rng, self.loss(batch, step(rng))
