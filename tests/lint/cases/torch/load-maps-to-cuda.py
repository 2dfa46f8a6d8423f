# rules: load-without-map-location, hardcoded-device
import torch


def restore(path):
    return torch.load(path, map_location="cuda")  # expect: hardcoded-device
