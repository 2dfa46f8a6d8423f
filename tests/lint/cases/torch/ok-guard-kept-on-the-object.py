# rules: hardcoded-device, cuda-only-call
import torch


class Trainer:
    def __init__(self):
        self.fast = torch.cuda.is_available()

    def step(self, x):
        if self.fast:
            x = x.cuda()
            torch.cuda.synchronize()
        return x

    def wait(self, x):
        match x.device.type:
            case "cuda":
                torch.cuda.synchronize()


Trainer().step(torch.ones(1))
