# rules: jit-tracer-escape, jit-stale-capture
import jax
import jax.numpy as jnp
import numpy as np
from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Config:
    clip: float = 1.0
    layers: int = 2


TABLE = np.linspace(0, 1, 4)


@partial(jax.jit, static_argnames=["config"])
def f(x, config):
    for i in range(config.layers):
        if config.clip > 0 and TABLE[i] > 0.1 and max(x.shape) > min(2, x.ndim):
            x = jnp.clip(x, -config.clip, float(config.clip))
    if jnp.issubdtype(x.dtype, jnp.floating) and jnp.ndim(x) and jax.device_count() > 1:
        x = x * int(np.ceil(x.size / 2))
    return x


f(jnp.ones(2), config=Config())
