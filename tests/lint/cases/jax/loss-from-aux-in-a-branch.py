# rules: jit-tracer-escape
import jax
import jax.numpy as jnp


def loss_fn(w):
    return (w**2).sum(), {"norm": jnp.abs(w).max()}


@jax.jit
def step(w):
    (loss, aux), grads = jax.value_and_grad(loss_fn, has_aux=True)(w)
    if jnp.isnan(loss):  # expect: jit-tracer-escape
        return w
    if aux["norm"] > 10:  # expect: jit-tracer-escape
        return w
    return w - grads, f"{float(loss):.2f}"  # expect: jit-tracer-escape


step(jnp.ones(2))
