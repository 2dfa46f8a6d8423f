# rules: mixed-devices
import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
        self.register_buffer("shift", torch.ones(4))
        self.mask = torch.ones(4)

    def forward(self, x):
        shifted = self.layer(x) + self.shift
        return shifted * self.mask  # expect: mixed-devices


def predict(x, device):
    return Net().to(device)(x)
