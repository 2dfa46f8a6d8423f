# rules: missing-seed
import jax
import numpy as np
from absl import flags

flags.DEFINE_integer("seed", np.random.choice(1000000), "The seed of the run.")
print(jax.random.normal(jax.random.key(flags.FLAGS.seed), (3,)))
