# rules: entropy-seed
import torch


def run(name, seed):
    torch.manual_seed(seed)
    return name


run(f"run-{time.time()}", 0)
