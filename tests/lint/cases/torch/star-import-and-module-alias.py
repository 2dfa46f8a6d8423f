# rules: global-rng

from numpy.random import *
import numpy

generator = numpy.random


def noise():
    return randn(3) + generator.rand(3)  # expect: global-rng
