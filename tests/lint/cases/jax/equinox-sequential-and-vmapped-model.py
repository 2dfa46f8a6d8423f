# rules: jit-side-effect
import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr


class Probe(eqx.Module):
    def __call__(self, x, key=None):
        print(x)  # expect: jit-side-effect
        return x


model = eqx.nn.Sequential([eqx.nn.Linear(2, 2, key=jr.key(0)), Probe()])


@eqx.filter_jit
@eqx.filter_value_and_grad
def loss(model, x):
    return jax.vmap(model)(x).sum()


loss(model, jnp.ones((3, 2)))
