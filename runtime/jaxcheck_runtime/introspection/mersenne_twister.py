"""Tell whether Python's global stream was seeded, by inverting the Mersenne Twister.

`random.seed(n)` expands a short key into the state. Without a seed, the key is 624 random words.
"""

import functools

import numpy as np
from numpy.typing import NDArray

_STATE_SIZE, _MIDDLE_OFFSET = 624, 397
_MAX_TWIST_COUNT = 4096  # about 1.3 million calls of `random.random()` since the seeding
_MAX_KEY_LENGTH = 64
_UPPER_MASK, _LOWER_MASK, _MATRIX = map(np.uint32, (0x80000000, 0x7FFFFFFF, 0x9908B0DF))

_Words = NDArray[np.uint32]


@functools.lru_cache(maxsize=1)
def has_short_key(state: tuple[int, ...]) -> bool:
    """`state` is the second element of `random.getstate()`."""
    words = np.array(state[:_STATE_SIZE], np.uint32)
    for twist_count in (8, _MAX_TWIST_COUNT):
        keys = _recover_key_words(_rewind(words, twist_count).reshape(-1, _STATE_SIZE))
        for period in range(1, _MAX_KEY_LENGTH + 1):
            if (keys[:, :3] == keys[:, period : period + 3]).all(axis=1).any():
                return True
    return False


def _rewind(words: _Words, twist_count: int) -> _Words:
    """The sequence of words that ends with `words`."""
    sequence = np.concatenate([np.zeros(twist_count * _STATE_SIZE, np.uint32), words])
    for end in range(twist_count * _STATE_SIZE, 0, 1 - _MIDDLE_OFFSET):
        start = max(0, end + 1 - _MIDDLE_OFFSET)
        twisted = (
            sequence[start + _STATE_SIZE - 1 : end + _STATE_SIZE]
            ^ sequence[start + _MIDDLE_OFFSET - 1 : end + _MIDDLE_OFFSET]
        )
        low_bits = twisted >> 31
        joined = (twisted ^ (low_bits * _MATRIX)) << 1 | low_bits
        sequence[start:end] = joined[1:] & _UPPER_MASK | joined[:-1] & _LOWER_MASK
    return sequence


def _recover_key_words(states: _Words) -> _Words:
    """Undo both passes of `init_by_array` for each row. The result has the key's period."""
    end = _MAX_KEY_LENGTH + 8
    initial = np.random.RandomState(19650218).get_state(legacy=False)["state"]["key"]
    indices = np.arange(3, end, dtype=np.uint32)
    first_pass = (states[:, 3:end] + indices) ^ _scramble(states[:, 2 : end - 1], 1566083941)
    keys: _Words = first_pass[:, 1:] - (initial[4:end] ^ _scramble(first_pass[:, :-1], 1664525))
    return keys


def _scramble(words: _Words, multiplier: int) -> _Words:
    return (words ^ (words >> 30)) * np.uint32(multiplier)
