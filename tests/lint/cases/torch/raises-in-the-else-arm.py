# rules: gpu-required, hardcoded-device
import torch


def device():
    if torch.cuda.is_available():  # expect: gpu-required
        return torch.device("cuda")
    else:
        raise RuntimeError("no GPU")


def count():
    if torch.cuda.is_available():  # expect: gpu-required
        return 1
    raise RuntimeError("no GPU")
