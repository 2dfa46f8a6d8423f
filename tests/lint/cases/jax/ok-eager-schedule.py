# rules: jit-tracer-escape
import jax.numpy as jnp
import optax

tx = optax.sgd(lambda step: 0.1 if step < 5 else 0.01)
print(tx.update(jnp.ones(2), tx.init(jnp.ones(2))))
