# rules: cpu-only-call
import torch


class Spectrum(torch.nn.Module):
    def forward(self, x):
        if x.is_cuda:
            return torch.fft.rfft(x)
        else:
            return x.detach().numpy()
