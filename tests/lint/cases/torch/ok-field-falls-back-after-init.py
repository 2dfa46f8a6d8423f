# rules: hardcoded-device
import torch


@dataclass
class Config:
    device: str = "cuda"

    def __post_init__(self):
        if not torch.cuda.is_available():
            self.device = "cpu"


print(torch.ones(1, device=Config().device))
