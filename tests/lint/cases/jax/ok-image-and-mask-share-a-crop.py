# rules: key-reuse
import jax


def random_crop(key, image):
    start = jax.random.randint(key, (2,), 0, 8)
    return jax.lax.dynamic_slice(image, start, (24, 24))


def prepare(key, image, mask):
    return random_crop(key, image), random_crop(key, mask)
