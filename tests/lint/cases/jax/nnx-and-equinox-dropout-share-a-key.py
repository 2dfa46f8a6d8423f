# rules: key-reuse
import equinox as eqx
import jax


class Block(eqx.Module):
    drop: eqx.nn.Dropout

    def __init__(self):
        self.drop = eqx.nn.Dropout(0.5)

    def __call__(self, x, key):
        x = self.drop(x, key=key)
        return self.drop(x, key=key)  # expect: key-reuse


def init(key):
    first = jax.nn.initializers.lecun_normal()
    w = first(key, (2, 2))
    return w, first(key, (2, 2))  # expect: key-reuse
