# verdict: diverged
# suite: slow
# cause: numpy-rng
import lightning as L, numpy as np
import torch
from torch import nn
class M(L.LightningModule):
    def __init__(self):
        super().__init__(); self.net = nn.Linear(4, 1)
    def training_step(self, b, i):
        loss = self.net(b[0] * np.random.rand()).square().mean()  # origin
        self.log("l", loss)
        return loss
    def configure_optimizers(self): return torch.optim.Adam(self.parameters())
torch.manual_seed(0)
L.Trainer(max_epochs=100, accumulate_grad_batches=2).fit(M(), torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.randn(64, 4)), 8, shuffle=True))
