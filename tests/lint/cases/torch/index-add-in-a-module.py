# rules: nondeterministic-op
import torch
from torch import nn


class Pool(nn.Module):
    def forward(self, x, index):
        return torch.index_add(x.new_zeros(2), 0, index, x)  # expect: nondeterministic-op


def main():
    print(Pool()(torch.ones(4), torch.arange(4) % 2))


if __name__ == "__main__":
    main()
