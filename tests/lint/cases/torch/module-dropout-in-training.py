# rules: missing-seed
# expect-anywhere: missing-seed
import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.ones(2))
        self.drop = nn.Dropout(0.5)

    def forward(self, x):
        return self.drop(x * self.w)


np.random.seed(0)
Net()(torch.ones(2)).sum().backward()
