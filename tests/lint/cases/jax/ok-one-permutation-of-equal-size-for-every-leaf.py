# rules: key-reuse
import jax


def shuffle(key, batch, size):
    return jax.tree.map(lambda leaf: leaf[jax.random.permutation(key, size)], batch)
