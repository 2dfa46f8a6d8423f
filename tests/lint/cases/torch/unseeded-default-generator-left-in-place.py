# rules: unseeded-generator
from numpy.random import default_rng


def sample(count, rng=default_rng()):  # expect: unseeded-generator
    return rng.normal(size=count)


print(sample(3))
