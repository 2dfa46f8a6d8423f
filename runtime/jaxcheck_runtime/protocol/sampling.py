"""Which elements a sample holds, and the signs of a sketch. Stored traces depend on all of it."""

import functools

SAMPLE_SIZE = 1024
SKETCH_SIZE = 64
BLOCK_SIZE = 1 << 16
NOISE_MULTIPLIER, NOISE_SHIFT, NOISE_ROUND_COUNT = 0x9E3779B97F4A7C15, 29, 3


@functools.cache
def _generate_noise(count: int) -> list[int]:
    """No library's generator promises the same numbers in every release."""
    noise = list(range(1, count + 1))
    for _ in range(NOISE_ROUND_COUNT):
        products = [value * NOISE_MULTIPLIER & (2**64 - 1) for value in noise]
        noise = [value ^ value >> NOISE_SHIFT for value in products]
    return noise


@functools.lru_cache(maxsize=256)
def get_sample_indices(size: int) -> list[int]:
    """In scrambled order, so that a sample cut short is still a fair one."""
    noise = _generate_noise(SAMPLE_SIZE)
    if size <= SAMPLE_SIZE:
        return sorted(range(size), key=noise.__getitem__)
    return [value % size for value in noise]


@functools.cache
def _get_sign_table() -> bytearray:
    return 2 * bytearray(0xFF if value >> 63 else 1 for value in _generate_noise(BLOCK_SIZE))


def get_signs(count: int, rotation: int) -> bytearray:
    """Fixed pseudo-random signs as int8, which repeat after one block."""
    start = -rotation % BLOCK_SIZE
    block_count, remainder = divmod(count, BLOCK_SIZE)
    table = _get_sign_table()
    tail = table[start : start + remainder]
    return table[start : start + BLOCK_SIZE] * block_count + tail if block_count else tail
