# rules: constant-key, key-reuse
import jax
import jax.numpy as jnp
import jax.random as jr


@jax.jit
def train_step(w):
    mask = jr.bernoulli(jr.PRNGKey(0), 0.5, w.shape)  # expect: constant-key
    return w * mask


w = jnp.ones(3)
for _ in range(3):
    w = train_step(w)
