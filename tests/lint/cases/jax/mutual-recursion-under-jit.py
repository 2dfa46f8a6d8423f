# rules: jit-side-effect
import jax


def even(x, n):
    return odd(x, n - 1) if n else x


def odd(x, n):
    print(n)  # expect: jit-side-effect
    return even(x, n - 1)


jax.jit(even, static_argnums=1)(1.0, 4)
