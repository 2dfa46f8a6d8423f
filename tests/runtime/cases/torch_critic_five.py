# verdict: diverged
# suite: slow
# cause: numpy-rng
import numpy as np
import torch
from torch import nn
torch.manual_seed(0)
g, d = nn.Linear(2, 2), nn.Linear(2, 1)
og, od = torch.optim.SGD(g.parameters(), 0.1), torch.optim.SGD(d.parameters(), 0.1)
while True:
    for _ in range(5):
        od.zero_grad(); d(torch.randn(8, 2)).mean().backward(); od.step()
    z = torch.tensor(np.random.randn(8, 2)).float()  # origin
    og.zero_grad(); d(g(z)).mean().backward(); og.step()
