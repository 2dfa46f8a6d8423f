# rules: late-seed
# expect-anywhere: late-seed
import torch


class Projector:
    basis = torch.randn(3, 3)


if __name__ == "__main__":
    torch.manual_seed(0)
    print(Projector.basis)
