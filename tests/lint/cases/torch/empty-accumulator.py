# rules: uninitialized-tensor
import torch


def add_rows(rows):
    total = torch.empty(4)  # expect: uninitialized-tensor
    copies = torch.empty(len(rows), 4)
    for index, row in enumerate(rows):
        total += row
        copies[index] = row
    return total + copies.sum(0)
