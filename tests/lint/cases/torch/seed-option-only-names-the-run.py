# rules: ignored-seed
import argparse

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)  # expect: ignored-seed
args = parser.parse_args()
torch.manual_seed(42)
torch.save(torch.nn.Linear(2, 2), f"run-{args.seed}.pt")
