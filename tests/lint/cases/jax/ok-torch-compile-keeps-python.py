# rules: jit-side-effect, jit-host-random, jit-state-mutation
import random
import torch

seen = []


@torch.compile
def f(x):
    print(x)
    seen.append(1)
    return x * random.random()


f(torch.ones(1))
