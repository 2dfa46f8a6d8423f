# rules: jit-stale-capture
import jax
import jax.numpy as jnp

params = jnp.ones(2)


@jax.jit
def evaluate(x):
    return x @ params  # expect: jit-stale-capture


for _ in range(3):
    params = params - 0.1
    print(evaluate(jnp.ones(2)))
