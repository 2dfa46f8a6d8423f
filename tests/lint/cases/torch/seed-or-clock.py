# rules: entropy-seed
import time
import torch


def start(seed=0):
    torch.manual_seed(seed or int(time.time()))  # expect: entropy-seed


start()
