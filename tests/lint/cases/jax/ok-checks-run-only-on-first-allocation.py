# rules: jit-tracer-escape
import jax
import jax.numpy as jnp
from jax import lax

import functools


class Env:
    @functools.cached_property
    def limit(self):
        return 1.0 if jnp.any(jnp.ones(2) > 0) else 0.0


def make_step(load):
    neighbours, env = load(), Env()
    print(env.limit)

    @jax.jit
    def step(x):
        if neighbours is None:
            print(int(jnp.sum(x)))
        _, extras = lax.scan(lambda c, y: (c, {}), 0, x)
        return x * env.limit if extras else x

    return step
