# rules: jit-host-random
import jax
import numpy as np
import random

rng = np.random.default_rng(0)


def jitter(x, generator):
    return x + generator.normal()  # expect: jit-host-random


@jax.jit
def step(x):
    if random.random() < 0.5:  # expect: jit-host-random
        x = -x
    x = x + np.random.default_rng().normal()  # expect: jit-host-random
    return jitter(x, rng)
