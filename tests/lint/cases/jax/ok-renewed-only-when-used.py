# rules: key-reuse
import jax.random as jr


def run(key, train):
    total = 0.0
    for _ in range(3):
        if train:
            key, sub = jr.split(key)
            total += jr.normal(sub)
    return total + jr.normal(key)
