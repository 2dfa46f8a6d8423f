# rules: jit-state-mutation
import jax


class World:
    def __init__(self):
        self.ticks = 0

    def advance(self, x):
        self.ticks += 1
        return x + 1


world = World()


@jax.jit
def step(x):
    return world.advance(x)


print(step(0.0))
