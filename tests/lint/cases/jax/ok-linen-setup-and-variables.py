# rules: jit-state-mutation, jit-stale-capture
import flax.linen as nn
import jax
import jax.numpy as jnp
import jax.random as jr


class Net(nn.Module):
    def setup(self):
        self.dense = nn.Dense(2)
        self.calls = self.variable("stats", "calls", lambda: 0)

    def __call__(self, x):
        self.calls.value += 1
        return self.dense(x)


variables = jax.jit(Net().init)(jr.key(0), jnp.ones(2))
