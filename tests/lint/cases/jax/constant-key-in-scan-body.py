# rules: constant-key, key-reuse
import jax.random as jr
from jax import lax


def body(x, _):
    return x + jr.normal(jr.key(1)), x  # expect: constant-key


print(lax.scan(body, 0.0, None, length=4))
