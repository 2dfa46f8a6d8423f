# rules: cuda-only-call
import sys
import time
import torch
from functools import partial


def cuda_clock():
    torch.cuda.synchronize()
    return time.time()


class Timer:
    def __init__(self, device):
        if "cuda" in device:
            self.clock = partial(cuda_clock)
        else:
            self.clock = time.time

    def now(self):
        return self.clock()


sync = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
sync()
print(Timer(sys.argv[1]).now())
