# rules: jax-inplace-update
import jax
import jax.random as jr


def pad(x: jax.Array):
    x[0] = 0.0  # expect: jax-inplace-update
    y = jr.normal(jr.key(0), (3,)) * 2
    y[1] += 1  # expect: jax-inplace-update
    z = y.reshape(3, 1).copy()
    z[:, 0] = 0  # expect: jax-inplace-update
    return x, y, z
