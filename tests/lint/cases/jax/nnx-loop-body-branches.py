# rules: jit-tracer-escape, jit-state-mutation
from flax import nnx


class Counter(nnx.Module):
    def __init__(self):
        self.count = nnx.Variable(0)


def body(i, counter):
    counter.count.value += 1
    return counter if i > 0 else counter  # expect: jit-tracer-escape


nnx.fori_loop(0, 3, body, Counter())
