# rules: load-without-map-location
import torch


def read_features(directory):
    return torch.load(f"{directory}/features.pt")


def read_backbone(feature_checkpoint):
    return torch.load(feature_checkpoint)  # expect: load-without-map-location
