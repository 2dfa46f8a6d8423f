# rules: key-reuse
import flax.linen as nn
import jax


def build(key):
    model = nn.Dense(4)
    inputs = jax.random.normal(key, (1, 8))
    return model.init(key, inputs)
