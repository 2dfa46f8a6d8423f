# rules: mixed-devices
import torch
from torch import nn


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions = nn.Embedding(16, 4)
        self.block = nn.Sequential(nn.Linear(4, 4), nn.ReLU())

    def forward(self, x, lengths):
        steps = torch.arange(x.size(1))
        x = x + self.positions(steps)  # expect: mixed-devices
        is_valid = torch.arange(16)[None] < lengths.unsqueeze(1)  # expect: mixed-devices
        future = torch.ones(16, 4).triu(1) / x.shape[0] > 0
        return self.block(x).masked_fill(future, 0), is_valid  # expect: mixed-devices
