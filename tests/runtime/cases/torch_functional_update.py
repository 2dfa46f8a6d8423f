# verdict: diverged
# cause: numpy-rng
import numpy as np
import torch
from torch import nn
w = torch.zeros(4, requires_grad=True)
step = 0
while True:
    step += 1
    x = torch.ones(8, 4) + (step >= 3) * torch.tensor(np.random.rand(8, 4)).float()  # origin
    (g,) = torch.autograd.grad(((x @ w - 1) ** 2).mean(), w)
    w = (w - 0.1 * g).detach().requires_grad_()
