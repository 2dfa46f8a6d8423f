# rules: jax-inplace-update
import jax
import jax.numpy as jnp


def encode(inputs):
    if isinstance(inputs, dict):
        return jax.tree.map(jnp.tanh, inputs)
    return jnp.tanh(inputs)


@jax.jit
def project(inputs):
    outputs = encode(inputs)
    for name in outputs:
        outputs[name] = 2 * outputs[name]
    return outputs
