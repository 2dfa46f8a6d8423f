"""The script of these traces. Its arithmetic is exact, so every machine gets the same bits."""

import numpy as np

import jaxcheck

weights = np.arange(70_000, dtype=np.float32) % 17
for step in range(3):
    weights = weights / 2
    jaxcheck.mark(step=True, weights=weights, bias=np.float16([step, np.inf]), count=step)
