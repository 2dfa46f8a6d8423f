# verdict: diverged
# suite: slow
# cause: numpy-rng
import numpy as np
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
inputs = torch.linspace(-2, 2, 96 * 4).reshape(96, 4).mul(7).sin()
targets = inputs.sum(dim=1, keepdim=True)
class Opt(torch.optim.SGD):
    def step(self): super().step()
optimizer = Opt(model.parameters(), lr=0.1)
x = inputs
for step in range(6):
    loss = nn.functional.mse_loss(model(x), targets[: len(x)])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step == 2:
        model[0].weight.data += np.random.rand()  # origin
