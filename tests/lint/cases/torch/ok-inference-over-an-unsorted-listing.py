# rules: unordered-input
import glob

import torch

model = torch.load("model.pt", map_location="cpu").eval()
paths = glob.glob("inputs/*.pt")
for start in range(0, len(paths), 8):
    print([model(torch.load(path, map_location="cpu")) for path in paths[start : start + 8]])
