# rules: mixed-devices
import torch
from torch import nn


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions = nn.Embedding(16, 4)

    def forward(self, x, width):
        x = x + self.positions(torch.arange(x.size(1), device=x.device))
        grid = (torch.arange(16) * width).to(x)
        return x.masked_fill(x.new_ones(16, 4) > 0, 0) + grid + torch.ones(4).type_as(x)
