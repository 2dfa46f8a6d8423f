# rules: constant-key, key-reuse
import jax
import jax.random as jr


@jax.jit
def step(w, t):
    return w + jr.normal(jr.fold_in(jr.key(0), t))


w = 0.0
for t in range(3):
    w = step(w, t)
