import functools

import jax
import jax.numpy as jnp
import optax
from workload import batches, options


def loss(params, x):
    for weight in params:
        x = jax.nn.gelu(x @ weight)
    return jnp.mean(x**2)


@functools.partial(jax.jit, donate_argnums=(0, 1))
def step(params, state, x):
    value, gradients = jax.value_and_grad(loss)(params, x)
    updates, state = optimizer.update(gradients, state, params)
    return optax.apply_updates(params, updates), state, value


shape = options.width, options.width
keys = jax.random.split(jax.random.key(options.seed), options.depth)
params = [jax.random.normal(key, shape) / options.width**0.5 for key in keys]
optimizer = optax.adamw(1e-3)
state = optimizer.init(params)


def set_state(weights, optimizer_state):
    global params, state
    params, state = weights, state if options.lose_optimizer else optimizer_state


def get_state():
    return params, state


for batch in batches(get_state, set_state):
    params, state, value = step(params, state, batch)
    value.block_until_ready()
