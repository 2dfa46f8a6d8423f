# rules: jit-side-effect, jit-tracer-escape
import jax
import jax.numpy as jnp

from jax.experimental.ode import odeint


def dynamics(y, t):
    print(t)  # expect: jit-side-effect
    return -y if t < 1 else y  # expect: jit-tracer-escape


def shape_only(x):
    print(x.shape)
    return x if x.sum() > 0 else -x  # expect: jit-tracer-escape


odeint(dynamics, 1.0, jnp.arange(2.0))
jax.eval_shape(shape_only, jnp.ones(2))
