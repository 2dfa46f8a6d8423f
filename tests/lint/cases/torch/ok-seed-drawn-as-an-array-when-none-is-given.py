# rules: late-seed
import sys

import numpy as np


def main(args):
    seed = args.seed
    if not args.seed:
        seed = int(np.random.randint(0, 999, size=1)[0])
    np.random.seed(seed)
    np.save("noise.npy", np.random.rand(3))


main(sys.modules["options"])
