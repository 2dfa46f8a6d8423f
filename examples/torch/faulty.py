"""Fits a line. No two runs agree, and `wait_for_gpu` needs CUDA. See fixed.py."""

import numpy as np
import torch


def wait_for_gpu():
    torch.cuda.synchronize()


def main():
    torch.manual_seed(0)
    inputs = torch.linspace(-1, 1, 64).reshape(-1, 1)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(100):
        batch = inputs[np.random.choice(len(inputs), 8)]
        loss = (model(batch) - 3 * batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
