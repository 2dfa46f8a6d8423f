# rules: constant-key, key-reuse
import jax.random as jr


def train(rate):
    key = jr.key(0)
    w = 0.0
    for _ in range(3):
        key, sub = jr.split(key)
        w -= rate * jr.normal(sub)
    return w


for rate in (0.1, 0.01):
    print(train(rate), jr.normal(jr.key(1)))
