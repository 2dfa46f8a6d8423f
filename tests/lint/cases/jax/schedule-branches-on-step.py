# rules: jit-tracer-escape
import jax
import jax.numpy as jnp
import optax


def schedule(step):
    if step < 100:  # expect: jit-tracer-escape
        return 0.1
    return 0.01


tx = optax.adam(schedule)


@jax.jit
def update(g, state):
    return tx.update(g, state)


update(jnp.ones(2), tx.init(jnp.ones(2)))
