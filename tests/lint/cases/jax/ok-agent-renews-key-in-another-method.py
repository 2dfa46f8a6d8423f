# rules: key-reuse, constant-key
import jax.random as jr


class Agent:
    def __init__(self, seed):
        self.rng, self.steps = jr.key(seed), 0

    def _advance(self):
        self.rng = jr.fold_in(self.rng, 1)

    def act(self):
        self._advance()
        return jr.normal(self.rng)

    def explore(self):
        self.steps += 1
        return jr.normal(jr.key(self.steps))


agent = Agent(0)
for _ in range(3):
    print(agent.act(), agent.explore())
