# rules: repeated-stream
import numpy as np
import torch


def add_noise(x, is_repeatable=False):
    if is_repeatable:
        np.random.seed(0)
    return x + np.random.rand()


def train(model, options):
    for step in range(100):
        x = torch.tensor(np.random.rand(3))
        model(add_noise(x, **options)).backward()
