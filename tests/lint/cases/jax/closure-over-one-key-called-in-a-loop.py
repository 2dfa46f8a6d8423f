# rules: key-reuse
import jax
import jax.random as jr


def make_loss(key):
    def loss(w):
        return (w - jr.normal(key)) ** 2  # expect: key-reuse

    return loss


loss, w = make_loss(jr.key(0)), 0.0
for _ in range(3):
    w -= jax.grad(loss)(w)
