# rules: key-reuse
import jax
import jax.random as jr


def draw(key):
    return jr.normal(key)


keys = jr.split(jr.key(0), 4)
a = jax.vmap(draw)(keys)
b = jax.vmap(draw)(keys)  # expect: key-reuse
