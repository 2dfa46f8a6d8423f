# rules: missing-seed
import numpy as np
import sys
import torch
from torch import nn


def convert_checkpoint(arrays):
    model = nn.Linear(2, 2).requires_grad_(False)
    for tensor, array in zip(model.parameters(), arrays):
        tensor.copy_(torch.from_numpy(array))
    return model


print(convert_checkpoint(np.load(sys.argv[1]).values())(torch.ones(2)))
