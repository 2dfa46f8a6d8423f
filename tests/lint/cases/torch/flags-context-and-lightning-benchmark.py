# rules: nondeterministic-setting
import torch

import lightning as L

trainer = L.Trainer(benchmark=True)  # expect: nondeterministic-setting
torch.set_deterministic_debug_mode("default")  # expect: nondeterministic-setting
