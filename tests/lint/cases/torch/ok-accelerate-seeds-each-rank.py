# rules: shared-rank-seed
import torch
from accelerate.utils import set_seed

torch.distributed.init_process_group()
set_seed(0, device_specific=True)
model = torch.nn.Linear(2, 2)
for step in range(10):
    model(torch.randn(4, 2)).sum().backward()
