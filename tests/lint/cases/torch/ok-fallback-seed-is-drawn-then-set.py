# rules: missing-seed, late-seed, entropy-seed
import argparse
import random
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int)
args = parser.parse_args()
if args.seed is None:
    args.seed = random.randint(1, 10000)
random.seed(args.seed)
torch.manual_seed(args.seed)
print(torch.rand(1), random.random())
