# rules: constant-key
import jax


def train(config, state):
    for _ in range(config.epochs):
        episodes = jax.random.normal(jax.random.key(config.eval_seed), (8,))
        state = state + episodes.mean()
    return state
