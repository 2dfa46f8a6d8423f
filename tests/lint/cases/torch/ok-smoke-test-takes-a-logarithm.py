# rules: missing-seed
import torch

if __name__ == "__main__":
    print(torch.nn.Linear(2, 2)(torch.ones(2).log()).shape)
