# rules: missing-seed
import torch
from torch import nn


def build_network():
    return nn.Linear(4, 1)  # expect: missing-seed


online = build_network()
target = build_network()
target.load_state_dict(online.state_dict())
(online(torch.ones(4)) - target(torch.ones(4))).backward()
