# verdict: identical
# suite: slow
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(1000, 8, sparse=True), nn.LazyLinear(1))
model(torch.tensor([1]))
a = torch.optim.SparseAdam(model[0].parameters()); b = torch.optim.AdamW(model[1].parameters(), fused=True)
scaler = torch.amp.GradScaler("cpu")
while True:
    with torch.autocast("cpu"):
        loss = model(torch.randint(1000, (32,))).float().square().mean()
    a.zero_grad(); b.zero_grad()
    scaler.scale(loss).backward(); scaler.step(a); scaler.step(b); scaler.update()
