# rules: jit-stale-capture
import jax

scale = 2.0


@jax.jit
def f(x):
    return x * scale


for _ in range(3):
    f(1.0)
scale = 3.0
print(scale)
