# rules: constant-key
import flax.linen as nn
import jax.numpy as jnp
import jax.random as jr

layer = nn.Dropout(0.5, deterministic=False)
for _ in range(3):
    print(layer.apply({}, jnp.ones(4), rngs={"dropout": jr.PRNGKey(0)}))  # expect: constant-key
