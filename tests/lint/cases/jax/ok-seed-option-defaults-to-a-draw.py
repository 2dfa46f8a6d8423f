# rules: missing-seed
import argparse

import jax
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=np.random.randint(2**31))
print(jax.random.normal(jax.random.key(parser.parse_args().seed)))
