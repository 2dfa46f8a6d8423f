"""Randomness from the operating system: `os.urandom`, and all that seeds itself from it."""

import os
from collections import Counter
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import (
    Function,
    patch_attribute,
    set_on_builtin_type,
    wrap_attribute,
)
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RunFlag

# These need names and keys that no other process has, and never feed a model.
_EXEMPT_MODULES = ("tempfile", "multiprocessing.connection", "multiprocessing.shared_memory")


def install(event_sink: EventSink) -> None:
    draw_counts: Counter[SourceLocation] = Counter()

    def get_override_bytes(size: int, seeds_generator: bool) -> bytes | None:
        modules = (frame.f_globals.get("__name__") for frame in call_stack.iter_frames())
        if not (location := call_stack.find_user_location()) or any(
            name in _EXEMPT_MODULES for name in modules
        ):
            return None
        event_sink.record_source_use(Source.OS_ENTROPY, location)
        if seeds_generator and call_stack.find_caller_location(through_standard_library=True):
            event_sink.emit_event_once("flag", RunFlag.UNSEEDED_GENERATOR)
        if not event_sink.run_config.has_override(Source.OS_ENTROPY, location):
            return None
        import hashlib

        draw_counts[location] += 1
        return hashlib.shake_128(f"{location} {draw_counts[location]}".encode()).digest(size)

    def get_override_seed() -> int | None:
        override_value = get_override_bytes(7, seeds_generator=True)
        return int.from_bytes(override_value, "big") if override_value else None

    original_urandom = os.urandom
    wrap_attribute(os, "urandom")(
        lambda original, size: get_override_bytes(size, False) or original(size)
    )

    @after_import("random")
    def _(random: Any) -> None:
        # NumPy seeds its generators through this too.
        patch_attribute(
            random,
            "_urandom",
            lambda size: get_override_bytes(size, True) or original_urandom(size),
        )

        @wrap_attribute(random.Random, "seed")
        def seed(original: Function, self: object, a: object = None, version: int = 2) -> None:
            original(self, get_override_seed() if a is None else a, version)

        patch_attribute(random, "seed", random._inst.seed)

    @after_import("torch")
    def _(torch: ModuleType) -> None:
        original_seed = torch.Generator.seed

        def seed(self: Any) -> Any:
            override_value = get_override_seed()
            return (
                original_seed(self)
                if override_value is None
                else self.manual_seed(override_value).initial_seed()
            )

        set_on_builtin_type(torch.Generator, "seed", seed)
