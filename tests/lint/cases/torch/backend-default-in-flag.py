# rules: hardcoded-backend
import argparse
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--backend", default="nccl")  # expect: hardcoded-backend
dist.init_process_group(backend=parser.parse_args().backend)
