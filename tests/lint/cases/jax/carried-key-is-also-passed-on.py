# rules: key-reuse
import jax


def run(kernel, key, state):
    def step(carry, _):
        key, state = carry
        _, key = jax.random.split(key)  # expect: key-reuse
        return (key, kernel(key, state)), None

    return jax.lax.scan(step, (key, state), length=10)


def run_with_subkeys(kernel, key, state):
    def step(carry, _):
        key, state = carry
        key, subkey = jax.random.split(key)
        return (key, kernel(subkey, state)), None

    return jax.lax.scan(step, (key, state), length=10)
