# rules: key-reuse
import jax
import jax.numpy as jnp
import jax.random as jr


def make_buffer(env):
    rng = jr.PRNGKey(0)
    _action = env.action_space().sample(rng)
    _, _state = env.reset(rng)
    return jax.tree.map(jnp.zeros_like, (_action, _state))
