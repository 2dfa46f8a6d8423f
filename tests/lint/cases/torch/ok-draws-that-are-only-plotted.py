# rules: missing-seed
import matplotlib.pyplot as plt
import numpy as np

plt.plot(np.random.randn(100))
plt.show()
