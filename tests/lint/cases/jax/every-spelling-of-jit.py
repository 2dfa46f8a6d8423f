# rules: jit-side-effect
import jax
import logging
import numpy as np
from flax import nnx
from functools import partial
from pathlib import Path

from jax import jit as compile_

fast = partial(jax.jit, donate_argnums=0)


def traced(fn):
    return jax.jit(fn)


class Base:
    def report(self):
        print("base")  # expect: jit-side-effect


class Model(Base):
    @staticmethod
    @jax.jit
    def s(x):
        print(x)  # expect: jit-side-effect

    @partial(jax.jit, static_argnums=0)
    def m(self, x):
        self.report()


@compile_
def a(x):
    print(x)  # expect: jit-side-effect


@fast
def b(x):
    logging.warning(x)  # expect: jit-side-effect


@traced
def c(x):
    np.save("x", 1)  # expect: jit-side-effect


@nnx.jit
def d(x):
    Path("x").write_text("")  # expect: jit-side-effect


steps = {"e": jax.jit(lambda x: print(x))}  # expect: jit-side-effect
