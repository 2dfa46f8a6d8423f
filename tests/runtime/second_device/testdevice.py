"""The module `torch.testdevice`, which torch loads through a `torch.backends` entry point."""

import sys
from pathlib import Path

import torch

_SEED_OFFSET = 0x5EED  # equal seeds give other numbers than on the CPU
_generator = torch.Generator()


def load():
    torch.ops.load_library(Path(__file__).with_name("libtestdevice.so"))
    torch.utils.rename_privateuse1_backend("testdevice")
    torch._register_device_module("testdevice", sys.modules[__name__])
    torch.ops.testdevice.set_generator(_generator)
    _generator.seed()


def is_available():
    return True


def device_count():
    return 1


def current_device():
    return 0


def _is_in_bad_fork():
    return False


def manual_seed_all(seed):
    _generator.manual_seed(seed ^ _SEED_OFFSET)


def get_rng_state(device=None):
    return _generator.get_state()


def set_rng_state(state, device=None):
    _generator.set_state(state)
