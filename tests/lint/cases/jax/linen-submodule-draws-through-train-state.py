# rules: jit-host-random
import flax.linen as nn
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax

from flax.training.train_state import TrainState


class Noise(nn.Module):
    def __call__(self, x):
        return x + np.random.randn(*x.shape)  # expect: jit-host-random


class Net(nn.Module):
    def setup(self):
        self.layers = [nn.Dense(2), Noise()]

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


@jax.jit
def step(state, x):
    return state.apply_fn(state.params, x)


def create():
    net = Net()
    return TrainState.create(apply_fn=net.apply, params=net.init(jr.key(0), jnp.ones(2)), tx=optax.sgd(0.1))


state = create()
for _ in range(2):
    step(state, jnp.ones(2))
