# rules: jit-side-effect
import jax
from jax.experimental import host_callback


@jax.jit
def step(x):
    def report(value, transforms):
        print(value)

    return host_callback.id_tap(report, x)
