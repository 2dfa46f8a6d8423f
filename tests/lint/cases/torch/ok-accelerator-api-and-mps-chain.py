# rules: hardcoded-device
import torch


def pick():
    for name, present in (("cuda", torch.cuda.is_available()), ("mps", torch.backends.mps.is_available())):
        if present:
            return torch.device(name)
    return torch.device("cpu")


def other():
    return torch.device(["cpu", "cuda"][torch.cuda.is_available()])


def third():
    return torch.device(torch.cuda.is_available() and "cuda" or "cpu")


torch.ones(1).to(pick()).to(other()).to(third())
