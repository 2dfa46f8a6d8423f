# rules: jit-tracer-escape
import jax
import jax.numpy as jnp
import numpy as np
from functools import partial


@partial(jax.jit, static_argnames="mode")
def a(x, mode, mask=None, scale=2):
    if mode == 1 and mask is None and scale > 1 and len(x) > 1 and isinstance(x, jax.Array):
        return np.sum(x) + np.mean(x) * x.shape[0]
    return x if x.dtype == jnp.float32 else -x


def b(x, flag):
    return x if flag else -x


a(jnp.ones(2), 1)
jax.jit(partial(b, flag=True))(1.0)
jax.jit(lambda x: b(x, False))(1.0)
jax.jit(b, static_argnums=-1)(1.0, True)
jax.pmap(b, static_broadcasted_argnums=1)(jnp.ones(1), True)
jax.checkpoint(b, static_argnums=(1,))(1.0, True)
