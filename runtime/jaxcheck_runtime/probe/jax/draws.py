"""Record the draws of JAX's programs by the keys that they are given, for `jaxcheck seeds`."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import convert_numeric_value
from jaxcheck_runtime.probe.draws.log import DrawLog, compute_digest
from jaxcheck_runtime.probe.jax.jaxpr_analysis import ProgramInfo, is_key
from jaxcheck_runtime.protocol.draws import NOISE, ORDER, Draw
from jaxcheck_runtime.protocol.source_location import SourceLocation


def _get_digest(value: object) -> str:
    return host_tensor.digest if (host_tensor := convert_numeric_value(value)) else ""


def _is_equal_on_all_devices(value: Any) -> bool:
    array = getattr(value, "_base_array", value)
    if not hasattr(array, "addressable_shards"):
        return not np.ndim(array)
    return len({np.asarray(shard.data).tobytes() for shard in array.addressable_shards}) == 1


def _alter_key(key: Any) -> Any:
    data = getattr(key, "_base_array", key)
    altered = jax.device_put(np.asarray(data) ^ np.uint32(1), getattr(data, "sharding", None))
    return altered if data is key else jax.random.wrap_key_data(altered, impl=key._impl)


class KeyDraws:
    def __init__(self, log: DrawLog) -> None:
        self._log = log
        self._seed_locations: dict[str, SourceLocation | None] = {}  # by a key's digest

    def _find_seed_location(self, arguments: Sequence[Any]) -> SourceLocation | None:
        locations = (
            self._seed_locations.get(_get_digest(key)) for key in filter(is_key, arguments)
        )
        return next(filter(None, locations), None)

    def before(
        self, program: ProgramInfo, arguments: Sequence[Any], is_in_gradient: bool
    ) -> list[Any]:
        """Returns the arguments, with the keys of altered draws replaced."""
        substituted, call_location = list(arguments), call_stack.find_user_location()
        for index, use in enumerate(program.key_uses if call_location else ()):
            is_own_trace = program.is_user_function or program.differentiates
            location = (use.location if is_own_trace else None) or call_location
            assert location
            values = [arguments[i] for i in use.argument_indices]
            is_mapped = use.ignores_device and jax.device_count() > 1
            draw = Draw(
                location,
                f"{program.name} {index}",
                ORDER if use.is_order else NOISE,
                compute_digest(repr((use.constants, list(map(_get_digest, values)))).encode()),
                self._find_seed_location(values),
                is_in_gradient,
                is_mapped and all(map(_is_equal_on_all_devices, values)),
            )
            if self._log.add(draw):
                for i in use.argument_indices:
                    substituted[i] = (
                        _alter_key(arguments[i]) if is_key(arguments[i]) else arguments[i]
                    )
        return substituted

    def find_origin(self, arguments: Sequence[Any]) -> SourceLocation | None:
        """Where the keys that a program derives from these arguments were seeded."""
        return self._find_seed_location(arguments) or call_stack.find_user_location()

    def after(self, outputs: Sequence[Any], origin: SourceLocation | None) -> None:
        for key in filter(is_key, outputs):
            self._seed_locations[_get_digest(key)] = origin
