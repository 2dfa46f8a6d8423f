# rules: key-reuse
import jax
import jax.random as jr
import numpy as np


def sample(key):
    print(jr.key_data(key), key.shape)
    shape = jax.eval_shape(jr.normal, key)
    np.save("key.npy", jr.key_data(key))
    return jr.normal(key), shape
