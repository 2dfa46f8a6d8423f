# verdict: diverged
# suite: slow
# cause: uninitialized-memory
import torch
from torch import nn
class L(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(4, 1))
        self.bias = nn.Parameter(torch.Tensor(96, 1))  # origin
        nn.init.normal_(self.weight)
    def forward(self, x): return x @ self.weight + self.bias
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
inputs = torch.linspace(-2, 2, 96 * 4).reshape(96, 4).mul(7).sin()
targets = inputs.sum(dim=1, keepdim=True)
model = L()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
x = inputs
for step in range(6):
    loss = nn.functional.mse_loss(model(x), targets[: len(x)])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
