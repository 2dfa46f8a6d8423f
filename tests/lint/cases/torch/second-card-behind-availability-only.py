# rules: hardcoded-topology
import os
import torch
from torch import nn


def place(model):
    if torch.cuda.is_available():
        torch.cuda.set_device(1)  # expect: hardcoded-topology
        model = nn.DataParallel(model, device_ids=[0, 1, 2, 3])  # expect: hardcoded-topology
    return model.to("cuda:1" if torch.cuda.is_available() else "cpu")  # expect: hardcoded-topology


os.environ["WORLD_SIZE"] = "4"  # expect: hardcoded-topology
