# rules: missing-seed
import matplotlib.pyplot as plt
import numpy as np

samples = np.random.randn(100)  # expect: missing-seed
plt.plot(samples)
np.save("samples.npy", samples)
