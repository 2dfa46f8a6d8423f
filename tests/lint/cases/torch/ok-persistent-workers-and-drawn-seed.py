# rules: repeated-stream
import numpy as np
import random
import torch
from torch.utils.data import DataLoader
from torch.utils.data import Dataset


def seed_worker(worker_id):
    seed = torch.initial_seed() % 2**32
    np.random.seed(seed)
    random.seed(seed)


class Noise(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return np.random.default_rng(index).random() + np.random.rand()


for epoch in range(2):
    print(list(DataLoader(Noise(), num_workers=2, worker_init_fn=seed_worker)))
