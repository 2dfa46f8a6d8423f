# rules: entropy-seed, missing-seed
import torch

import pytorch_lightning as pl

pl.seed_everything()
print(torch.rand(1))
