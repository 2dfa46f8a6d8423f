# rules: jit-tracer-escape
import jax


@jax.jit
def apply(x, init_params, overrides):
    if init_params and overrides:
        return x + overrides["shift"]
    return x
