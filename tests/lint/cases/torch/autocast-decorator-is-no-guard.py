# rules: hardcoded-device
import torch


@torch.cuda.amp.autocast()
def embed(x):
    return x.cuda()  # expect: hardcoded-device
