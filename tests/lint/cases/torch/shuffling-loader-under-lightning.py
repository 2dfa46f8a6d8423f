# rules: missing-seed
# expect-anywhere: missing-seed
from torch.utils.data import DataLoader

import lightning as L
from model import Fixed

L.Trainer(max_epochs=1).fit(Fixed(), DataLoader(range(8), shuffle=True))
