# rules: missing-seed
import torch
from torchvision.transforms import RandomHorizontalFlip

flip = RandomHorizontalFlip(p=1.0)
torch.save(flip(torch.ones(3, 4, 4)), "flipped.pt")
