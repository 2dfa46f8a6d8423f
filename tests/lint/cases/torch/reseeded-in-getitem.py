# rules: repeated-stream
import numpy as np
from torch.utils.data import DataLoader
from torch.utils.data import Dataset


class Noisy(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        np.random.seed(0)  # expect: repeated-stream
        return np.random.rand()


for batch in DataLoader(Noisy()):
    print(batch)
