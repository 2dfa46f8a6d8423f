# rules: nondeterministic-setting
import torch


def set_seed(seed, deterministic=False):
    torch.manual_seed(seed)
    torch.use_deterministic_algorithms(deterministic)


set_seed(0)
