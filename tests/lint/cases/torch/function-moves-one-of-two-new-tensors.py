# rules: mixed-devices
import torch


def blend(image):
    noise = torch.randn(image.shape, device=image.device)
    ramp = torch.linspace(0, 1, image.shape[-1])
    return noise + image * ramp  # expect: mixed-devices
