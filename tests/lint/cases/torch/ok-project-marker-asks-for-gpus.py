# rules: hardcoded-topology, hardcoded-device
import torch

from lightning import Fabric
from markers import RunIf


@RunIf(min_cuda_gpus=2)
def test_two_cards():
    Fabric(devices=2).launch()
    return torch.ones(1, device="cuda")
