# verdict: diverged
# cause: os-entropy
import secrets
import jax
import jax.numpy as jnp
import numpy as np
def main():
    key = jax.random.key(secrets.randbits(31))  # origin
    w = jnp.zeros(4)
    for step in range(6):
        key, sub = jax.random.split(key)
        w = w + 0.1 * jax.random.normal(sub, (4,))
    np.save("w.npy", np.asarray(w))
main()
