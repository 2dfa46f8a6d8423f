# rules: missing-seed, late-seed
import torch

import hydra


@hydra.main(config_path=None)
def main(cfg):
    if cfg.get("seed") is not None:
        torch.manual_seed(cfg.seed)
    print(torch.rand(cfg.size))


if __name__ == "__main__":
    main()
