# rules: gpu-required, hardcoded-device
import jax

assert jax.default_backend() == "gpu"  # expect: gpu-required
print(jax.devices("gpu"))
