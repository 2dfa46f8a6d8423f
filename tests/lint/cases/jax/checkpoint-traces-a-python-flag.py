# rules: jit-tracer-escape
import jax


@jax.checkpoint
def block(x, train):
    return x * 2 if train else x  # expect: jit-tracer-escape


block(1.0, True)
