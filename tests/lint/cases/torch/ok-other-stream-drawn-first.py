# rules: late-seed
import numpy as np
import torch

np.random.seed(0)
data = np.random.rand(3)
torch.manual_seed(0)
print(torch.rand(1))
np.random.seed(1)
