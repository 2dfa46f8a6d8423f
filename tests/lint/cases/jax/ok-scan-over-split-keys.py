# rules: key-reuse
import jax.random as jr
from jax import lax


def walk(key):
    def body(x, step_key):
        return x + jr.normal(step_key), x

    return lax.scan(body, 0.0, jr.split(key, 5))


def folded(key):
    return lax.fori_loop(0, 5, lambda i, x: x + jr.normal(jr.fold_in(key, i)), 0.0)
