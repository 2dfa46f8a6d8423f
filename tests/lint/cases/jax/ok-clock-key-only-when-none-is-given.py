# rules: entropy-seed
import time

import jax


def draw_noise(key=None):
    if key is None:
        key = jax.random.key(int(time.time()))
    return jax.random.normal(key, (3,))
