# rules: nondeterministic-op, nondeterministic-setting
import torch
import torch.nn.functional as F


def attend(x):
    return F.scaled_dot_product_attention(x, x, x)  # expect: nondeterministic-op


torch.compile(attend, mode="reduce-overhead")
fast = torch.compile(attend, mode="max-autotune")  # expect: nondeterministic-setting
fast(torch.ones(1, 2, 2, requires_grad=True)).sum().backward()
