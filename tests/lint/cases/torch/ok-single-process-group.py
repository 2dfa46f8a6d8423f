# rules: hardcoded-topology
import os
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo", rank=0, world_size=1)
model = nn.DataParallel(nn.ReLU(), device_ids=[0])
os.environ["CUDA_VISIBLE_DEVICES"] = ""
