# verdict: identical
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
inputs = torch.linspace(-2, 2, 96 * 4).reshape(96, 4).mul(7).sin()
targets = inputs.sum(dim=1, keepdim=True)
params = {k: v.detach() for k, v in model.named_parameters()}
def f(p): return (torch.func.functional_call(model, p, inputs) - targets).square().mean()
while True:
    g = torch.func.grad(f)(params)
    params = {k: v - 0.1 * g[k] for k, v in params.items()}
