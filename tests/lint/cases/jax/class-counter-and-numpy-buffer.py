# rules: jit-state-mutation
import jax
import jax.numpy as jnp
import numpy as np


class Stats:
    calls = 0


last = np.zeros(2)
metrics = {}
seen = set()


@jax.jit
def step(x):
    Stats.calls += 1  # expect: jit-state-mutation
    last[0] = 1.0  # expect: jit-state-mutation
    metrics.update(total=x.sum())  # expect: jit-state-mutation
    seen.add(x.shape)  # expect: jit-state-mutation
    return x


step(jnp.ones(2))
