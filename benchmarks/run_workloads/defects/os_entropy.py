import numpy as np

VALUES = np.random.default_rng().random(8)
