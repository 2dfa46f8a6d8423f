"""Fits a line: faulty.py, corrected."""

import numpy as np
import torch


def wait_for_gpu():
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    inputs = torch.linspace(-1, 1, 64).reshape(-1, 1)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(100):
        batch = inputs[rng.choice(len(inputs), 8)]
        loss = (model(batch) - 3 * batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
