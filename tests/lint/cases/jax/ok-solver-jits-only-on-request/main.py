# rules: jit-tracer-escape, jit-side-effect, jit-host-state
import jax.numpy as jnp
import sys
import time

from solver import Solver


def report(x):
    if x.sum() > 0:
        print(time.time())


Solver(report, jit=len(sys.argv) > 9).update(jnp.ones(2))
