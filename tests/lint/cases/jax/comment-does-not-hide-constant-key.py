# rules: constant-key
import jax.random as jr
from jax import lax


def sample(carry, _):
    key = jr.PRNGKey(0)  # a dummy key  # expect: constant-key
    return carry, jr.normal(key, (3,))


print(lax.scan(sample, 0, None, length=4)[1])
