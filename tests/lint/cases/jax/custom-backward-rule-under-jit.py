# rules: jit-side-effect
import jax


@jax.custom_vjp
def clip(x):
    return x


def forward(x):
    return x, None


def backward(_, g):
    print("gradient", g)  # expect: jit-side-effect
    return (g,)


clip.defvjp(forward, backward)
jax.jit(jax.grad(clip))(1.0)
