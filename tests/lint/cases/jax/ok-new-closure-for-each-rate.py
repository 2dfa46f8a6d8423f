# rules: jit-stale-capture
import jax


def make(rate):
    return jax.jit(lambda w: w - rate * w)


for rate in (0.1, 0.2):
    print(make(rate)(1.0))

    @jax.jit
    def scaled(w):
        return rate * w

    print(scaled(1.0))
