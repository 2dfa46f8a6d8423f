# rules: shared-rank-seed
import lightning
import torch


class Diffusion(lightning.LightningModule):
    def training_step(self, batch, index):
        return (batch + torch.randn_like(batch)).sum()


lightning.seed_everything(0, workers=True)  # expect: shared-rank-seed
lightning.Trainer(strategy="ddp").fit(Diffusion())
