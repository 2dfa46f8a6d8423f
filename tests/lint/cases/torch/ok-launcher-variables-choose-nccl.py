# rules: hardcoded-backend, cuda-only-call
import os

import torch


def init_distributed():
    if "RANK" in os.environ:
        rank = int(os.environ["RANK"])
    else:
        return
    torch.cuda.set_device(rank)
    torch.distributed.init_process_group("nccl")
