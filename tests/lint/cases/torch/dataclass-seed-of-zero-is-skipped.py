# rules: missing-seed
# expect-anywhere: missing-seed
import torch


@dataclass
class Config:
    seed: int = 0


def main(config):
    if config.seed:
        torch.manual_seed(config.seed)
    print(torch.rand(1))


main(Config())
