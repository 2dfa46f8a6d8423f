"""Record torch's draws, for `jaxcheck seeds`."""

import re
import sys
import weakref
from contextlib import ExitStack
from typing import Any

import torch

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.torch_kernels import copy_to_bytes
from jaxcheck_runtime.probe.draws.log import DrawLog, find_seed_location
from jaxcheck_runtime.probe.patching import Function, set_on_builtin_type, wrap_attribute
from jaxcheck_runtime.probe.pytorch.dispatch_modes import ProbeMode
from jaxcheck_runtime.protocol.draws import DROPOUT, NOISE, ORDER
from jaxcheck_runtime.protocol.source_location import SourceLocation

_ORDER_OPS = ("randperm", "randint", "multinomial")
# These may draw nothing, or draw only the seed of another generator.
_IGNORED_OPS = re.compile(r"attention|rnn|lstm|gru|^random_$")


class _DrawMode(ProbeMode):  # type: ignore[no-untyped-call]
    def __init__(self, log: DrawLog, seed_locations: dict[int, SourceLocation | None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._log, self._seed_locations = log, seed_locations

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        name = func.__name__.partition(".")[0]
        devices = (getattr(value, "device", value) for value in (*args[:1], kwargs.get("device")))
        if _IGNORED_OPS.search(name) or torch.device("meta") in devices:
            return func(*args, **kwargs)
        generator = kwargs.get("generator") or torch.default_generator
        is_dropout = any("dropout" in frame.f_code.co_name for frame in call_stack.iter_frames())
        return self._log.draw_from_stream(
            name,
            DROPOUT if is_dropout else ORDER if name in _ORDER_OPS else NOISE,
            self._seed_locations.get(generator.initial_seed()),
            lambda: func(*args, **kwargs),
            generator.get_state,
            generator.set_state,
            copy_to_bytes,
        )


def install(log: DrawLog, modes: ExitStack) -> None:
    seed_locations: dict[int, SourceLocation | None] = {}  # by the seed's value
    sampler_locations: weakref.WeakKeyDictionary[Any, SourceLocation | None] = (
        weakref.WeakKeyDictionary()
    )
    original_seed = torch.Generator.manual_seed

    def manual_seed(generator: torch.Generator, seed: int) -> torch.Generator:
        caller = sys._getframe(1)
        paths = (frame.f_code.co_filename for frame in (caller, caller.f_back or caller))
        if isinstance(sampler := caller.f_locals.get("self"), torch.utils.data.DistributedSampler):
            location = sampler_locations.get(sampler)
        elif any("/torch/utils/data/" in path for path in paths):  # drawn from the global stream
            location = seed_locations.get(torch.initial_seed())
        else:
            location = find_seed_location()
        seed_locations[original_seed(generator, seed).initial_seed()] = location
        return generator

    @wrap_attribute(torch.utils.data.DistributedSampler, "__init__")
    def create_sampler(original: Function, sampler: Any, /, *args: Any, **kwargs: Any) -> None:
        sampler_locations[sampler] = call_stack.find_user_location()
        original(sampler, *args, **kwargs)

    set_on_builtin_type(torch.Generator, "manual_seed", manual_seed)
    modes.enter_context(_DrawMode(log, seed_locations))
