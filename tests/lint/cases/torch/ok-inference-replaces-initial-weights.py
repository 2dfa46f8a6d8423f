# rules: missing-seed
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.randn(4))
        self.head = nn.Linear(4, 1)
        self.drop = nn.Dropout(0.1)

    def forward(self, x):
        return self.head(self.drop(x + self.position))


net = Net()
net.load_state_dict(torch.load("net.pt", map_location="cpu"))
net.eval()
print(net(torch.ones(4)))
