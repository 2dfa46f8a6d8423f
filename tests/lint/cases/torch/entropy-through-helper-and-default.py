# rules: entropy-seed
import numpy as np
import os
import random
import torch


def fresh():
    return int.from_bytes(os.urandom(4), "big")


def seed_all(seed):
    torch.manual_seed(seed)  # expect: entropy-seed


seed_all(fresh())
np.random.seed()  # expect: entropy-seed
generator = torch.Generator().manual_seed(id(fresh) % 1000)  # expect: entropy-seed
name = "train"
rng = random.Random(hash(name))  # expect: entropy-seed
