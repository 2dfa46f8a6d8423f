# rules: jit-tracer-escape, jit-side-effect
import jax
from jax import lax

_EAGER = False


def use_python_loops():
    global _EAGER
    _EAGER = True


def cond(flag, x):
    if _EAGER:
        print("eager")
        return x if flag else -x
    return lax.cond(flag, lambda: x, lambda: -x)


print(jax.jit(lambda x: cond(x > 0, x))(1.0))
