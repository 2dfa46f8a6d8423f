# rules: jit-state-mutation
import jax

log = []


def note(where, value):
    where.append(value)  # expect: jit-state-mutation


@jax.jit
def step(x):
    note(log, x)
    return x


step(1.0)
