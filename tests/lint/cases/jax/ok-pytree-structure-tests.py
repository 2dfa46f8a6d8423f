# rules: jit-tracer-escape
import jax
import jax.numpy as jnp


@jax.jit
def f(params, batch, extras):
    if "mask" in batch:
        return batch["mask"]
    if extras:
        return extras[0]
    for name, value in params.items():
        if name == "bias" or value.ndim == 1:
            continue
    return sum(jnp.sum(p) for p in jax.tree.leaves(params) if p.ndim > 1)


f({"w": jnp.ones((2, 2))}, {"x": jnp.ones(2)}, [])
