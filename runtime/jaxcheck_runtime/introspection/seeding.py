"""Tell from its state alone whether a global random stream has been seeded."""

import random
import sys

_MAX_EXPLICIT_TORCH_SEED = 2**32  # torch seeds itself with 64 random bits


def is_python_seeded() -> bool:
    from jaxcheck_runtime.introspection.mersenne_twister import has_short_key

    return has_short_key(random.getstate()[1])


def is_numpy_seeded() -> bool:
    module = sys.modules.get("numpy.random")  # whose `seed` clears the seed sequence
    return module is not None and module.mtrand._rand._bit_generator.seed_seq is None


def is_torch_seeded() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.initial_seed() < _MAX_EXPLICIT_TORCH_SEED
