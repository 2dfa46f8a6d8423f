# rules: hardcoded-device, cuda-only-call
import torch
from torch.utils.data import DataLoader

scaler = torch.amp.GradScaler("cuda")
other = torch.amp.GradScaler(device="cuda")
loader = DataLoader(range(2), pin_memory=True)
with torch.autocast(device_type="cuda"), torch.amp.autocast("cuda"):
    print(torch.cuda.memory_stats())
