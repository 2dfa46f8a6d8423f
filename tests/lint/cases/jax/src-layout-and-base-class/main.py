# rules: jit-side-effect
import jax

from lab.agents import Agent

print(jax.jit(Agent().act)(1.0))
