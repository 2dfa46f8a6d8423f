# verdict: diverged
# suite: slow
# cause: python-rng
# first: step 3 ema['0.weight']
import random
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
inputs = torch.linspace(-2, 2, 96 * 4).reshape(96, 4).mul(7).sin()
targets = inputs.sum(dim=1, keepdim=True)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
def main():
    ema = {k: v.clone() for k, v in model.state_dict().items()}
    for step in range(6):
        loss = nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        decay = random.uniform(0.5, 0.9) if step == 2 else 0.9  # origin
        for k, v in model.state_dict().items():
            ema[k].mul_(decay).add_(v, alpha=1 - decay)
main()
