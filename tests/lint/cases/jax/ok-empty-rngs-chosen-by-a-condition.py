# rules: key-reuse
import flax.linen as nn
import jax


def encode(params, tokens, dropout_rng=None):
    rngs = {"dropout": dropout_rng} if dropout_rng is not None else {}
    return nn.Dense(4).apply(params, tokens, rngs=rngs)


def compare(params, first, second, key):
    for step in range(3):
        key, subkey = jax.random.split(key)
        print(encode(params, first, subkey), encode(params, second))
