# rules: key-reuse
import jax


def train(policy, batches, key):
    def update(key, batch):
        return key, policy(batch).entropy(seed=key)  # expect: key-reuse

    return jax.lax.scan(update, key, batches)
