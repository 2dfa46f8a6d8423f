# verdict: identical
# suite: slow
import numpy as np
import torch
from torch import nn
spare = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
inputs = torch.linspace(-2, 2, 96 * 4).reshape(96, 4).mul(7).sin()
targets = inputs.sum(dim=1, keepdim=True)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
x = inputs
for step in range(6):
    loss = nn.functional.mse_loss(model(x), targets[: len(x)])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        noise = torch.tensor(np.random.randn(8, 4)).float()
        print(model(noise).mean().item())
