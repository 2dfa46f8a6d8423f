import numpy as np

VALUES = np.random.rand(8)
