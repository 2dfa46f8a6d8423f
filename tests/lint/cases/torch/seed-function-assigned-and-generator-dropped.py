# rules: ineffective-setting
import numpy as np
import os
import torch

np.random.seed = 0  # expect: ineffective-setting
torch.manual_seed = 0  # expect: ineffective-setting
np.random.default_rng(0)  # expect: ineffective-setting
torch.Generator().manual_seed(0)  # expect: ineffective-setting
torch.use_deterministic_algorithms = True  # expect: ineffective-setting
os.environ.setdefault("PYTHONHASHSEED", "0")  # expect: ineffective-setting
os.environ["PYTHON_HASH_SEED"] = "0"  # expect: ineffective-setting
torch.backends.cudnn.deterministic_algorithms = True  # expect: ineffective-setting
