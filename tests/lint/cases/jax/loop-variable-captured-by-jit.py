# rules: jit-stale-capture
import jax


@jax.jit
def decay(w):
    return w / (1 + epoch)  # expect: jit-stale-capture


for epoch in range(3):
    print(decay(1.0))
