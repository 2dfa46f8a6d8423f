# rules: jit-state-mutation
import jax
import jax.numpy as jnp
from jax import lax

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import dataclass
else:
    from chex import dataclass


@dataclass
class State:
    placed: jax.Array


def place(state):
    state.placed = state.placed.at[0].set(True)
    return state


print(lax.cond(True, lambda s: place(s), lambda s: s, State(placed=jnp.zeros(2, bool))))
