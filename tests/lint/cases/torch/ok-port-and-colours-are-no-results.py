# rules: missing-seed
import random

import torch
import torchvision.models as models


def get_port():
    return random.randint(15000, 30000)


colors = ["red", "green"]
random.shuffle(colors)
torch.save([get_port(), list(models.__dict__.keys())], "run.pt")
