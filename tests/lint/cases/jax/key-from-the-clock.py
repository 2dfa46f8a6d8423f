# rules: entropy-seed
import jax.random as jr
import os
import time
from flax import nnx

key = jr.PRNGKey(int(time.time()))  # expect: entropy-seed
rngs = nnx.Rngs(params=os.getpid())  # expect: entropy-seed
