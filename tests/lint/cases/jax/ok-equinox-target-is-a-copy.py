# rules: key-reuse
import equinox as eqx
import jax.random as jr

key = jr.key(0)
online = eqx.nn.MLP(2, 2, 4, 1, key=key)
target = eqx.nn.MLP(2, 2, 4, 1, key=key)
