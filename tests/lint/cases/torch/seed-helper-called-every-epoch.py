# rules: repeated-stream
import torch
from torch.utils.data import DataLoader


def set_seed(seed):
    torch.manual_seed(seed)  # optional: repeated-stream


loader = DataLoader(range(8), shuffle=True)
for epoch in range(3):
    set_seed(42)  # expect: repeated-stream
    for batch in loader:
        print(batch)
