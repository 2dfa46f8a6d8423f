# rules: key-reuse
import jax.random as jr


def step(state):
    _, sub = jr.split(state["key"])  # optional: key-reuse
    state["w"] = state["w"] + jr.normal(sub)
    return state


state = {"key": jr.key(0), "w": 0.0}
for _ in range(3):
    state = step(state)  # expect-anywhere: key-reuse
