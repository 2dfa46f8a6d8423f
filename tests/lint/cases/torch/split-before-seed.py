# rules: late-seed
# expect-anywhere: late-seed
import torch

from torch.utils.data import random_split


def main():
    train, valid = random_split(range(10), [8, 2])
    torch.manual_seed(0)
    print(list(train))


main()
