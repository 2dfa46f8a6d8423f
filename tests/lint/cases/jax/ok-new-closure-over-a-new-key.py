# rules: key-reuse
import jax
import jax.random as jr


def make_loss(key):
    def loss(w):
        return (w - jr.normal(key)) ** 2

    return loss


key, w = jr.key(0), 0.0
for _ in range(3):
    key, sub = jr.split(key)
    w -= jax.grad(make_loss(sub))(w)
