# rules: hardcoded-topology
import torch
import torch.distributed as dist
import torch.multiprocessing as mp

NUM_GPUS = 4


def worker(rank):
    dist.init_process_group("gloo", rank=rank, world_size=NUM_GPUS)  # expect: hardcoded-topology


mp.spawn(worker, nprocs=NUM_GPUS)  # expect: hardcoded-topology
torch.device("cuda", 2)  # expect: hardcoded-topology
torch.ones(1).cuda(3)  # expect: hardcoded-topology
