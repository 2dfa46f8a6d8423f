# rules: late-seed
import torch
from torch import nn

model = nn.Linear(2, 2)
model.load_state_dict(torch.load("start.pt", map_location="cpu"))
torch.manual_seed(0)
model(torch.randn(2)).sum().backward()
