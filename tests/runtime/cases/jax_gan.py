# verdict: diverged
# suite: slow
# cause: os-entropy
import jax
import jax.numpy as jnp
import numpy as np
g, d = jnp.ones((2, 3)), jnp.ones(3)
f = lambda g, d, z: jnp.tanh(z @ g @ d / 9).mean()
dstep = jax.jit(lambda g, d, z: d + 0.1 * jax.grad(f, 1)(g, d, z))
gstep = jax.jit(lambda g, d, z: g - 0.1 * jax.grad(f, 0)(g, d, z))
rng = np.random.default_rng()  # origin
for i in range(6):
    d = dstep(g, d, jnp.ones((8, 2)))
    g = gstep(g, d, jnp.ones((8, 2)) + (i == 2) * rng.normal(size=(8, 2)))
