# rules: load-without-map-location
import torch


def restore(scheduler, path):
    scheduler.load_state_dict(torch.load(path))
