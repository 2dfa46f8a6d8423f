# rules: unseeded-generator
import numpy as np


def shuffle(rows, rng=None):
    rng = rng or np.random.default_rng()
    return rng.permutation(rows)


def split(rows, rng=None):
    if rng is None:
        rng = np.random.default_rng()
    return rng.permutation(rows)
