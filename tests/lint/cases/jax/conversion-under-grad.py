# rules: jit-tracer-escape
import jax
import jax.numpy as jnp


def loss(w, data):
    if w.sum() > 0:
        w = w * 2
    scale = float(data.sum())
    return float(w.sum()) * scale  # expect: jit-tracer-escape


def dropped(w):
    return w.sum().item() * w.sum()  # expect: jit-tracer-escape


jax.grad(loss)(jnp.ones(2), jnp.ones(2))
jax.grad(dropped)(jnp.ones(2))
