# rules: key-reuse
import equinox as eqx


class Net(eqx.Module):
    layers: list

    def __init__(self, key):
        first = eqx.nn.Linear(2, 2, key=key)
        second = eqx.nn.Linear(2, 2, key=key)  # expect: key-reuse
        self.layers = [first, second]
