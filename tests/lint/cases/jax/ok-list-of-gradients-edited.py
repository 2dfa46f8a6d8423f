# rules: jax-inplace-update
import jax
import jax.numpy as jnp

value, grads = jax.value_and_grad(lambda p: (p[0] * p[1]).sum())([jnp.ones(2), jnp.ones(2)])
grads[1] = grads[1].at[0].set(0.0)
