# rules: hardcoded-topology
import jax

assert jax.device_count() == 8
mesh = jax.make_mesh((2, 4), ("a", "b"))
