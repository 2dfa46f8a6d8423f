# rules: missing-seed
import numpy as np


class Stream:
    def __init__(self, start=np.random.randint(2**31)):
        self.start = start


print(np.arange(3))
