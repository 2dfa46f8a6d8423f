# rules: jax-inplace-update
import jax
import jax.numpy as jnp


def add_border(frames):
    video = jnp.reshape(jax.device_get(frames), (-1, 8, 8))
    video[:, 0, :] = 1.0
    return video
