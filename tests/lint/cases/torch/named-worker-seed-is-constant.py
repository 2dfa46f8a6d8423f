# rules: repeated-stream
import numpy as np
from torch.utils.data import DataLoader
from torch.utils.data import Dataset


def seed_worker(worker_id):
    np.random.seed(42 + worker_id)  # expect: repeated-stream


class Noise(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return np.random.rand()


loader = DataLoader(Noise(), num_workers=2, worker_init_fn=seed_worker)
for epoch in range(2):
    print(list(loader))
