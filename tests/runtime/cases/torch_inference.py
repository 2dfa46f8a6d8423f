# verdict: diverged
# cause: torch-rng
import torch
from torch import nn
def main():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5))
    with torch.inference_mode():
        out = model(torch.ones(16, 4))  # origin
    print(out.sum())
main()
