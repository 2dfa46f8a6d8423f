# rules: missing-seed
# expect-anywhere: missing-seed
import torch
from torch import nn

if torch.cuda.is_available():
    torch.cuda.manual_seed(0)
print(nn.Embedding(3, 2).weight)
