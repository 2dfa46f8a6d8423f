# rules: key-reuse
import flax.linen as nn
import jax.numpy as jnp
import jax.random as jr

net, rng = nn.Dense(1), jr.key(0)


def run(rate):
    return rate, net.init(rng, jnp.ones(2))


for rate in (0.1, 0.01):
    print(run(rate))
