# rules: jit-side-effect
import jax

from left import *

print(jax.jit(lambda x: missing(x) if False else double(x))(1.0))
