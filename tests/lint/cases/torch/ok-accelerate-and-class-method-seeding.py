# rules: missing-seed, late-seed
import numpy as np
import random
import torch


class Runner:
    @staticmethod
    def prepare(seed):
        for seeder in (random.seed, np.random.seed, torch.manual_seed):
            seeder(seed)

    @classmethod
    def main(cls):
        cls.prepare(0)
        print(random.random(), np.random.rand(), torch.rand(1))


if __name__ == "__main__":
    Runner.main()
