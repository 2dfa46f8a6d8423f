# rules: hardcoded-device
import os
import torch

import click

CONFIG = {"device": "cuda", "size": 2}  # expect: hardcoded-device
FALLBACK = os.environ.get("DEVICE", "cuda")  # expect: hardcoded-device


@click.command()
@click.option("--device", default="cuda:0")  # expect: hardcoded-device
def main(device):
    print(torch.ones(1, device=device), torch.ones(1).to(CONFIG["device"]), torch.ones(1).to(FALLBACK))


if __name__ == "__main__":
    main()
