# rules: jit-host-state, jit-side-effect
import jax
import time

import functools


def timed(fn):
    @functools.wraps(fn)
    def wrapper(*args, **kwargs):
        start = time.time()  # expect: jit-host-state
        return fn(*args, **kwargs), start

    return wrapper


@jax.jit
@timed
def step(x):
    print(x)  # expect: jit-side-effect
    return x


step(1.0)
