# verdict: diverged
# suite: slow
# cause: os-entropy
import numpy as np
import torch
from torch import nn
class D(torch.utils.data.Dataset):
    def __len__(self): return 64
    def __getitem__(self, i):
        rng = np.random.default_rng()  # origin
        return torch.tensor(rng.normal(size=4)).float()
if __name__ == "__main__":
    torch.manual_seed(0)
    model = nn.Linear(4, 1); targets = torch.ones(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x in torch.utils.data.DataLoader(D(), 8, num_workers=1, multiprocessing_context="spawn"):
        optimizer.zero_grad(); model(x).square().mean().backward(); optimizer.step()
