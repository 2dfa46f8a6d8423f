# rules: missing-seed
import torch
from torch.utils.data import DataLoader

from torch.utils.data import random_split

g = torch.Generator().manual_seed(0)
train, _ = random_split(range(8), [6, 2], generator=g)
for batch in DataLoader(train, shuffle=True, generator=g):
    print(batch)
