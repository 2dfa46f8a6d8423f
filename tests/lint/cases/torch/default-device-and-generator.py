# rules: hardcoded-device
import torch
from torch import nn

torch.set_default_device("cuda")  # expect: hardcoded-device
generator = torch.Generator(device="cuda")  # expect: hardcoded-device


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.device = torch.device("cuda", 0)  # expect: hardcoded-device

    def forward(self, x):
        return x.to(self.device)
