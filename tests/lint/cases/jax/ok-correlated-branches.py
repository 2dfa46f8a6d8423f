# rules: key-reuse
import jax.random as jr


def perturb(key, x, gaussian, mode):
    first, second = jr.split(key)
    if gaussian:
        x += jr.normal(first)
    if not gaussian:
        x += jr.uniform(first)
    if mode == "a":
        x *= jr.normal(second)
    if mode == "b":
        x *= jr.laplace(second)
    return x
