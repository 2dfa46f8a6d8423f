# rules: key-reuse
# expect-anywhere: key-reuse
from functools import partial

import jax


def advance(kernel, carry, _):
    key, position = carry
    return (key, kernel.propose(key, position)), position


def sample(kernel, start):
    return jax.lax.scan(partial(advance, kernel), (jax.random.key(0), start), length=9)
