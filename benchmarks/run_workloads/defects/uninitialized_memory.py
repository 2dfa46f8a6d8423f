import numpy as np

VALUES = np.empty(4096, np.uint8)[-64:] / 255
