# rules: repeated-stream
import torch
from torch.utils.data import DataLoader

from torch.utils.data import DistributedSampler


def make_loader(data):
    return DataLoader(data, sampler=DistributedSampler(data))  # expect: repeated-stream


def train(loader):
    for epoch in range(3):
        for batch in loader:
            print(batch)


train(make_loader(list(range(8))))
