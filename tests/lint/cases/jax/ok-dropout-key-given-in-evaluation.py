# rules: key-reuse, constant-key
import jax.random as jr


def evaluate(model, params, batches):
    return [model.apply(params, batch, train=False, rngs={"dropout": jr.key(0)}) for batch in batches]
