# rules: key-reuse
import flax.linen as nn
import jax.numpy as jnp
import jax.random as jr

key = jr.key(0)
actor, critic = nn.Dense(2), nn.Dense(1)
actor_params = actor.init(key, jnp.ones(3))
critic_params = critic.init(key, jnp.ones(3))  # expect: key-reuse
