# rules: entropy-seed
import time

import haiku as hk

keys = hk.PRNGSequence(int(time.time()))  # expect: entropy-seed
