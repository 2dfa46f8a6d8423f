"""The global random streams, which are as much a step's starting state as its arguments are."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from jaxcheck_runtime.introspection import seeding
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.nondeterminism.global_rng import (
    Stream,
    StreamMonitor,
    get_numpy_state,
    get_torch_state,
)
from jaxcheck_runtime.protocol.overrides import Source


@contextmanager
def isolate_streams(event_sink: EventSink) -> Iterator[StreamMonitor]:
    """A seeded stream starts from the caller's state, and an unseeded one from a random state.

    Each is restored afterwards.
    """
    streams, torch = StreamMonitor(event_sink), sys.modules.get("torch")
    unseeded: list[tuple[Source, Callable[[int], object], Callable[[], object]]] = []
    if not seeding.is_python_seeded():
        unseeded.append((Source.PYTHON_RNG, random.seed, random.getstate))
    numpy_state = np.random.get_state(legacy=False)
    if not seeding.is_numpy_seeded():
        unseeded.append((Source.NUMPY_RNG, _set_numpy_state, get_numpy_state))
    if torch and not seeding.is_torch_seeded():
        unseeded.append((Source.TORCH_RNG, torch.manual_seed, get_torch_state))
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, numpy_state)
        if torch:
            _restore_torch_on_exit(torch, stack)
        for source, seed, get_state in unseeded:
            if not event_sink.run_config.has_override(source):
                seed(random.SystemRandom().getrandbits(32))
            streams.add(Stream(source, get_state, lambda: False))
        yield streams


def _restore_torch_on_exit(torch: Any, stack: ExitStack) -> None:
    """`torch.random.fork_rng` takes the devices for CUDA's unless it is told otherwise."""
    from jaxcheck_runtime.introspection.torch_settings import find_accelerator

    stack.callback(torch.set_rng_state, torch.get_rng_state())
    if accelerator := find_accelerator():
        module = torch.get_device_module(accelerator)
        for index in range(module.device_count()):
            device = torch.device(accelerator, index)
            stack.callback(module.set_rng_state, module.get_rng_state(device), device)


def _set_numpy_state(seed: int) -> None:
    """Unlike `np.random.seed`, this leaves the stream looking unseeded to the next check."""
    kind = type(np.random.mtrand._rand._bit_generator)
    np.random.set_state(np.random.RandomState(kind(seed)).get_state(legacy=False))
