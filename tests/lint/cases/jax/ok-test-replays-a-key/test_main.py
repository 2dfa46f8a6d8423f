import jax
import jax.random as jr

from main import sample


def test_scale():
    for _ in range(2):
        key = jr.key(0)
        assert (2 * sample(key, 1) == sample(key, 2)).all()


def test_traced_once():
    traces = 0

    @jax.jit
    def double(x):
        nonlocal traces
        traces += 1
        return 2 * x

    double(1.0), double(2.0)
    assert traces == 1
