# rules: missing-seed
# expect-anywhere: missing-seed
import torch

import hydra


@hydra.main(config_path=None)
def main(cfg):
    print(torch.rand(cfg.size))


if __name__ == "__main__":
    main()
