# rules: jit-side-effect, jit-state-mutation
import jax
from flax import nnx


class Net(nnx.Module):
    def __init__(self):
        self.calls = nnx.Variable(0)

    def __call__(self, x):
        self.calls.value += 1
        print(x)  # expect: jit-side-effect
        return x


graphdef, state = nnx.split(Net())


@jax.jit
def step(state, x):
    model = nnx.merge(graphdef, state)
    return model(x), nnx.state(model)


step(state, 1.0)
