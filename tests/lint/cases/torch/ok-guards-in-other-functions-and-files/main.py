# rules: hardcoded-device, cuda-only-call, hardcoded-backend
import torch
import torch.distributed as dist

from env import HAS_ACCELERATOR, on_card, require


def upload(x):
    torch.cuda.synchronize()
    return x.cuda()


def benchmark():
    require()
    return torch.ones(1, device="cuda")


def attempt(x):
    try:
        return x.to("cuda")
    except (AssertionError, RuntimeError):
        return x


x = torch.ones(1)
if HAS_ACCELERATOR:
    x = upload(x)
if on_card():
    dist.init_process_group("nccl")
