# rules: cuda-only-call
import torch


def stage(batch):
    torch.cuda.reset_peak_memory_stats()  # expect: cuda-only-call
    with torch.cuda.stream(torch.cuda.Stream()):  # expect: cuda-only-call
        return batch.pin_memory()  # expect: cuda-only-call
