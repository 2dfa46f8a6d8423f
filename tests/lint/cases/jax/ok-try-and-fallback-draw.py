# rules: key-reuse
import jax.random as jr


def draw(key, n):
    try:
        return jr.orthogonal(key, n)
    except ValueError:
        return jr.normal(key, (n, n))
