# rules: nondeterministic-setting
import torch


def profile(model, x):
    before = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    model(x)
    torch.backends.cudnn.benchmark = before
