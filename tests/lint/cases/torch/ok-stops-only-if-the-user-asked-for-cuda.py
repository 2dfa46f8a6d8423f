# rules: gpu-required
import argparse
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--cuda", action="store_true")
if parser.parse_args().cuda and not torch.cuda.is_available():
    raise SystemExit("no GPU")
