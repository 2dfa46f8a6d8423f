# rules: key-reuse
import jax.random as jr
from functools import partial


def noisy(x, key):
    return x + jr.normal(key)


step = partial(noisy, key=jr.key(0))  # expect-anywhere: key-reuse
x = 0.0
for _ in range(3):
    x = step(x)
