# rules: key-reuse
import jax.random as jr


def tell(key, state, metrics_fn):
    metrics = metrics_fn(key, state)
    return state + jr.normal(key), metrics
