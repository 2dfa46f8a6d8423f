# rules: hardcoded-device
import torch


def usable(device):
    if device.type == torch.device("cuda").type and not torch.cuda.is_available():
        return torch.device("cpu")
    return device
