# rules: jit-state-mutation
import jax

SCOPE = "outer"


@jax.jit
def step(x):
    global SCOPE
    old = SCOPE
    SCOPE = "inner"
    x = x * len(SCOPE)
    SCOPE = old
    return x
