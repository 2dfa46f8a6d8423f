# rules: key-reuse
import jax.random as jr


def step(state):
    state["key"], sub = jr.split(state["key"])
    state["w"] = state["w"] + jr.normal(sub)
    return state


state = {"key": jr.key(0), "w": 0.0}
for _ in range(3):
    state = step(state)
