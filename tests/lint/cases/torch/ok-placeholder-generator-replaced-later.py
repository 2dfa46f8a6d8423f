# rules: unseeded-generator
import random


class Shards:
    def __init__(self, seed):
        self.seed, self.rng = seed, None
        self.rng = random.Random()

    def start(self, epoch):
        if epoch >= 0:
            self.rng = random.Random(self.seed + epoch)
        return self.rng.random()
