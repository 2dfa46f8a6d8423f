# rules: repeated-stream
import torch
from torch.utils.data import DataLoader

from torch.utils.data import DistributedSampler

sampler = DistributedSampler(range(8), 1, 0)
loader = DataLoader(range(8), sampler=sampler)
for epoch in range(3):
    torch.manual_seed(42 + epoch)
    loader.sampler.set_epoch(epoch)
    print(list(loader), torch.rand(1))
