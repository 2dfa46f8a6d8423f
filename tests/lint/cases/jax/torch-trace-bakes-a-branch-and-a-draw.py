# rules: jit-tracer-escape, jit-host-random, jit-side-effect
import random
import torch


def gate(x):
    print("gate")  # expect: jit-side-effect
    if x.sum() > 0:  # expect: jit-tracer-escape
        return x * random.random()  # expect: jit-host-random
    return x


torch.jit.trace(gate, torch.ones(2))
