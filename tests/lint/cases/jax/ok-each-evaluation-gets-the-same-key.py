# rules: key-reuse
import jax


def evaluate(params, key):
    return params * jax.random.normal(key, (8,))


def train(params, update, key):
    for epoch in range(10):
        params = update(params)
        print(evaluate(params, key))
