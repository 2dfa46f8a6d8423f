# rules: jit-host-state, jit-side-effect
import jax
import time


def timed(fn):
    def wrapper(*args):
        start = time.time()
        result = fn(*args)
        print(time.time() - start)
        return result

    return wrapper


@timed
@jax.jit
def step(x):
    return x


step(1.0)
