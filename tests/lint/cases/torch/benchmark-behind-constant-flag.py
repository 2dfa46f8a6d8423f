# rules: nondeterministic-setting
import torch

from torch.backends import cudnn

FAST = True
if FAST:
    cudnn.benchmark = True  # expect: nondeterministic-setting
