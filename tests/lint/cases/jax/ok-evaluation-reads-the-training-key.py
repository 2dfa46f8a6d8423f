# rules: key-reuse
import jax


def eval_step(state, batch):
    _, key = jax.random.split(state.rng)
    return batch + jax.random.normal(key, batch.shape)


def measure(state, batches):
    for batch in batches:
        print(eval_step(state, batch))
