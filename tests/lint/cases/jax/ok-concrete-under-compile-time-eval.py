# rules: jit-tracer-escape
import jax
import jax.numpy as jnp


@jax.jit
def f(x):
    with jax.ensure_compile_time_eval():
        size = int(jnp.sum(jnp.arange(3)))
    return x[:size]


f(jnp.ones(4))
