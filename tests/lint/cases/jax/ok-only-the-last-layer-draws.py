# rules: key-reuse
import jax.random as jr


def forward(key, x, layers):
    for i, layer in enumerate(layers):
        if i < len(layers) - 1:
            x = layer(x)
        else:
            x = jr.categorical(key, x)
    return x
