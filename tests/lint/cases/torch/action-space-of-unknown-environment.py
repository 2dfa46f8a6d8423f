# rules: unseeded-generator
import numpy as np
from company import make_world

np.random.seed(0)
world = make_world()
for step in range(3):
    world.step(world.action_space.sample())  # expect: unseeded-generator
