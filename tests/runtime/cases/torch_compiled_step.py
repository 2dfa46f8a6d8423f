# verdict: identical
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
inputs = torch.linspace(-2, 2, 96 * 4).reshape(96, 4).mul(7).sin()
targets = inputs.sum(dim=1, keepdim=True)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
@torch.compile(backend="aot_eager")
def step(x):
    loss = nn.functional.mse_loss(model(x), targets[: len(x)])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()
while True:
    step(inputs)
