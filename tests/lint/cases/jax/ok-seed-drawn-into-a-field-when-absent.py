# rules: entropy-seed
import jax
import numpy as np


class Parser:
    def parse(self, args):
        if not hasattr(args, "seed") or args.seed is None:
            self.seed = np.random.randint(0, 10**6)
        return self


key = jax.random.key(Parser().parse(load_arguments()).seed)
