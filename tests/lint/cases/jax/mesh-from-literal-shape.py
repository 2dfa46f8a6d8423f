# rules: hardcoded-topology
import jax
import numpy as np

from jax.sharding import Mesh

mesh = Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b"))  # expect: hardcoded-topology
other = jax.make_mesh((8,), ("a",))  # expect: hardcoded-topology
