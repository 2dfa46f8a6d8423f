# rules: jit-host-random
import jax
import numpy as np


def noisy(x):
    return x + np.random.rand()  # expect: jit-host-random


class Experiments:
    def run(self):
        return jax.jit(noisy)(1.0)

    def describe(self):
        return "noise"
