# rules: key-reuse
import jax


@jax.jit
def step(key, x):
    return x + jax.random.normal(key, x.shape)


def run(key, x):
    step(key, x)
    for index in range(100):
        key, subkey = jax.random.split(key)
        x = step(subkey, x)
    return x
