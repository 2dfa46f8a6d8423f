# rules: missing-seed
# expect-anywhere: missing-seed
import numpy as np
import torch
from torch.utils.data import DataLoader
from torch.utils.data import Dataset


class Noisy(Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return np.random.rand()


torch.manual_seed(0)
print(next(iter(DataLoader(Noisy(), num_workers=0))))
