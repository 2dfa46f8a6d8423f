# rules: entropy-seed
import argparse
import numpy as np
import time
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=int(time.time()))
args = parser.parse_args()
torch.manual_seed(args.seed)  # expect: entropy-seed
np.random.seed(None)  # expect: entropy-seed
