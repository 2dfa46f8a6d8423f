# rules: missing-seed
import torch
from torch import nn


def fill(tensor):
    tensor.uniform_(-1, 1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.empty(2))
        fill(self.table.data)


net = Net()
net.load_state_dict(torch.load("net.pt", map_location="cpu"))
print(net.table)
