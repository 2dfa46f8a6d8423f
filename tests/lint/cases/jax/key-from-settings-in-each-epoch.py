# rules: constant-key
import argparse
import jax.numpy as jnp
import jax.random as jr

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()


def run_epoch(data):
    order = jr.permutation(jr.PRNGKey(args.seed), len(data))  # expect: constant-key
    for index in order:
        print(data[index])


for epoch in range(3):
    run_epoch(jnp.arange(4))
