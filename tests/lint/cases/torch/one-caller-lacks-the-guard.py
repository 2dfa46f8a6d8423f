# rules: hardcoded-device
import torch


def upload(x):
    return x.cuda()  # expect: hardcoded-device


if torch.cuda.is_available():
    upload(torch.ones(1))
upload(torch.ones(2))
