# rules: jit-state-mutation
import jax


@jax.jit
def step(state, x):
    state["count"] += 1  # expect: jit-state-mutation
    return x * 2


step({"count": 0}, 1.0)
