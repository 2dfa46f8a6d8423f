# rules: key-reuse
import jax.random as jr


def start(key):
    state = {"key": key}
    state["key"], sub = jr.split(state["key"])
    return state, jr.normal(sub)


state, _ = start(jr.key(0))
for _ in range(3):
    key, sub = jr.split(state["key"])
    state.update(key=key)
    print(jr.normal(sub))
