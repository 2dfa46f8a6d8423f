# rules: jit-state-mutation
import jax
import optax

tx = optax.sgd(0.1)
defaults = {"scale": 1.0}


def collect(into, x):
    into.append(x)


@jax.jit
def step(w, opt_state):
    parts, options = [], dict(defaults)
    options["scale"] = 2.0
    collect(parts, w)
    total = 0.0

    def add(x):
        nonlocal total
        total += x

    add(w)
    updates, opt_state = tx.update(w, opt_state)
    return parts, updates, total


step(1.0, tx.init(1.0))
