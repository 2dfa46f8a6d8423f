# rules: missing-seed
import lightning as L
import numpy as np
import torch


class Data(L.LightningDataModule):
    def setup(self, stage):
        self.order = np.random.permutation(8)  # expect: missing-seed


torch.manual_seed(0)
L.Trainer().fit(L.LightningModule(), datamodule=Data())
