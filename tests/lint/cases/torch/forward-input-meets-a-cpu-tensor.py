# rules: mixed-devices
import torch


class Noise(torch.nn.Module):
    def forward(self, x):
        return x + torch.randn(x.shape)  # expect: mixed-devices


class NoiseOnDevice(torch.nn.Module):
    def forward(self, x):
        return x + torch.randn(x.shape, device=x.device)


class Scale(torch.nn.Module):
    def forward(self, batch):
        return torch.ones(3) * batch["count"]
