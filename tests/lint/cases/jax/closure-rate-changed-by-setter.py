# rules: jit-stale-capture
import jax


def make():
    rate = 0.1

    @jax.jit
    def step(w):
        return w - rate * w  # expect: jit-stale-capture

    def set_rate(value):
        nonlocal rate
        rate = value

    return step, set_rate


step, set_rate = make()
w = step(1.0)
set_rate(0.01)
w = step(w)
