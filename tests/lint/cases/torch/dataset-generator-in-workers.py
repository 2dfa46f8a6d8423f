# rules: repeated-stream
import numpy as np
from torch.utils.data import DataLoader
from torch.utils.data import Dataset


class Crops(Dataset):
    def __init__(self):
        self.rng = np.random.default_rng(0)  # expect: repeated-stream

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.rng.integers(10)


def make_loader():
    return DataLoader(Crops(), num_workers=4)
