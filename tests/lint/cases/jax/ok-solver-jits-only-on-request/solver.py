import jax


class Solver:
    def __init__(self, hook, jit):
        self.hook = hook
        if jit:
            self.update = jax.jit(self.update)

    def update(self, x):
        self.hook(x)
        return x
