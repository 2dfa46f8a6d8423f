# rules: unordered-input
import glob
import torch


def train(model, optimizer, root):
    for path in glob.glob(root + "/*.pt"):  # expect: unordered-input
        model(torch.load(path, map_location="cpu")).backward()
        optimizer.step()
