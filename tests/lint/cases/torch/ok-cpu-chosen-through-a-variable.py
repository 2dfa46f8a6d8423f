# rules: mixed-devices
import torch


class Encoder(torch.nn.Module):
    def forward(self, x, device="cpu"):
        return x + torch.zeros(3, device=device)


def encode(x):
    return Encoder()(x)
