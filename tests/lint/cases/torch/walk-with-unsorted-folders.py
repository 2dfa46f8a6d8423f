# rules: unordered-input
import os
from torch.utils.data import Dataset


class Clips(Dataset):
    def __init__(self, root):
        self.paths = []
        for folder, _, names in os.walk(root):  # expect: unordered-input
            self.paths += [os.path.join(folder, name) for name in sorted(names)]

    def __getitem__(self, index):
        return self.paths[index]
