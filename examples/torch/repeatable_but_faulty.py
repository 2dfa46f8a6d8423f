"""Usage: SEED. Every run repeats, but the seed misses the weights, and resuming loses momentum."""

import sys
from pathlib import Path

import torch


def main():
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    generator = torch.Generator().manual_seed(int(sys.argv[1]))
    first_step, checkpoint = 0, Path("last.pt")
    if checkpoint.exists():
        first_step, weights, generator_state = torch.load(checkpoint, map_location="cpu")
        model.load_state_dict(weights)
        generator.set_state(generator_state)
    for step in range(first_step, 30):
        batch = torch.randn(8, 1, generator=generator)
        optimizer.zero_grad()
        (model(batch) - 3 * batch).square().mean().backward()
        optimizer.step()
        if step % 10 == 9:
            torch.save((step + 1, model.state_dict(), generator.get_state()), checkpoint)


if __name__ == "__main__":
    main()
