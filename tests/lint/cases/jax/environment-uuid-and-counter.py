# rules: jit-host-state
import jax
import os

import datetime, itertools, uuid

counter = itertools.count()


@jax.jit
def step(x):
    a = float(os.environ["SCALE"])  # expect: jit-host-state
    b = int(os.getenv("SHIFT", "0"))  # expect: jit-host-state
    c = uuid.uuid4().int % 7  # expect: jit-host-state
    d = datetime.datetime.now().second  # expect: jit-host-state
    return x * a + b + c + d + next(counter)  # expect: jit-host-state
