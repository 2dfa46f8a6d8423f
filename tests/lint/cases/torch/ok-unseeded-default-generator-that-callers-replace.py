# rules: unseeded-generator
from numpy.random import default_rng


def sample(count, rng=default_rng()):
    return rng.normal(size=count)


print(sample(3, default_rng(0)))
