# rules: missing-seed
# expect-anywhere: missing-seed
import torch
from torch import nn


def set_seed(seed):
    torch.manual_seed(seed)


def main():
    print(nn.Linear(2, 2).weight)


if __name__ == "__main__":
    main()
