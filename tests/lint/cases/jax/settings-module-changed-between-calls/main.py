# rules: jit-stale-capture
import jax

import settings


@jax.jit
def scale(x):
    return x * settings.TEMPERATURE  # expect: jit-stale-capture


for value in (1.0, 0.5):
    settings.TEMPERATURE = value
    print(scale(1.0))
