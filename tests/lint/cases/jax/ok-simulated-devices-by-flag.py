# rules: hardcoded-topology, hardcoded-backend
import jax
import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ.setdefault("JAX_PLATFORMS", "cuda")
mesh = jax.make_mesh((8,), ("a",))
