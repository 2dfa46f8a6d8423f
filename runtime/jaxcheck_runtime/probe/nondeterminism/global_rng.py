"""The global random streams of Python, NumPy and torch."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from posix import urandom  # `os.urandom` is instrumented
from typing import Any

from jaxcheck_runtime.introspection.torch_kernels import copy_to_bytes, suspend_torch_modes
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import, during_library_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.overrides import STREAMS, Override, Source
from jaxcheck_runtime.protocol.source_location import SourceLocation

_OVERRIDE_SEED = 20_240_229  # one that no script is likely to choose


@dataclass
class Stream:
    source: Source
    state: Callable[[], object]
    is_seeded: Callable[[], bool]
    reseed: Callable[[int], object] | None = None  # after which it still counts as unseeded
    is_fixed: bool = False  # whether its next draws are equal in all runs
    _unseeded_state: object = field(init=False, default=None)

    @property
    def is_newly_seeded(self) -> bool:
        return self._unseeded_state is not None and self.is_seeded()

    def was_drawn_unseeded(self) -> bool:
        """Since this was last asked."""
        previous_state = self._unseeded_state
        self._unseeded_state = None if self.is_seeded() else self.state()
        return (
            None not in (previous_state, self._unseeded_state)
            and previous_state != self._unseeded_state
        )


class StreamMonitor:
    def __init__(self, event_sink: EventSink) -> None:
        self._event_sink = event_sink
        self._streams: list[Stream] = []
        self._are_ignored = False
        self._reseed_count = 0
        self.current_location: SourceLocation | None = None  # known only in a traced run
        run_config = event_sink.run_config
        self.has_statement_overrides = bool(run_config.released_draws) or any(
            override.source in STREAMS and override.location for override in run_config.overrides
        )

    def add(self, stream: Stream) -> None:
        stream.is_fixed = self._event_sink.run_config.has_override(stream.source)
        self._streams.append(stream)
        stream.was_drawn_unseeded()

    def attribute_draws_to(self, location: SourceLocation | None) -> None:
        for stream in self._streams:
            if stream.is_newly_seeded and self.current_location:
                self._event_sink.emit_event_once("seed-call", stream.source, self.current_location)
            if stream.was_drawn_unseeded() and not self._are_ignored:
                self._event_sink.record_source_use(stream.source, location)

    def finish(self) -> None:
        self.attribute_draws_to(None)
        for stream in self._streams:
            if stream.is_seeded():
                self._event_sink.emit_event("seed-call", stream.source, None)

    def apply_statement_overrides(self, location: SourceLocation) -> None:
        """Make each unseeded stream fixed or random, as configured for the statement."""
        run_config = self._event_sink.run_config
        for stream in self._streams:
            is_released = Override(stream.source, location) in run_config.released_draws
            is_fixed = run_config.has_override(stream.source, location) and not is_released
            if is_fixed != stream.is_fixed and stream.reseed and not stream.is_seeded():
                self._reseed_count += is_fixed
                fixed_seed = _OVERRIDE_SEED + self._reseed_count
                stream.reseed(fixed_seed if is_fixed else int.from_bytes(urandom(4), "little"))
                stream.is_fixed = is_fixed
                stream.was_drawn_unseeded()

    @contextmanager
    def ignore_draws(self) -> Iterator[None]:
        self.attribute_draws_to(self.current_location)
        self._are_ignored = True
        try:
            yield
        finally:
            self.attribute_draws_to(None)
            self._are_ignored = False


def get_numpy_state() -> object:
    parts = sys.modules["numpy.random"].mtrand._rand.get_state(legacy=False)["state"].values()
    return [bytes(part) if hasattr(part, "dtype") else part for part in parts]


def get_torch_state() -> object:
    torch = sys.modules["torch"]
    is_readable = torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing()
    on_gpus = torch.cuda.default_generators if is_readable else ()
    on_cpu = copy_to_bytes(suspend_torch_modes(torch.default_generator.get_state)())
    return on_cpu, sum(generator.get_offset() for generator in on_gpus)


def install(event_sink: EventSink) -> StreamMonitor:
    streams, run_config = StreamMonitor(event_sink), event_sink.run_config
    seeded: set[Source] = set()
    during_library_import.append(streams.ignore_draws)
    event_sink.finalizers.append(streams.finish)

    def instrument_stream(
        source: Source, module: Any, state: Callable[[], object], suffix: str
    ) -> None:
        if run_config.has_override(source):
            module.seed(_OVERRIDE_SEED)
        streams.add(Stream(source, state, lambda: source in seeded, module.seed))
        unseeded_states: deque[object] = deque(maxlen=16)

        @wrap_attribute(module, f"get{suffix}")
        def save(original: Function, *args: Any, **kwargs: Any) -> Any:
            if source not in seeded:
                unseeded_states.append(state())
            return original(*args, **kwargs)

        @wrap_attribute(module, "seed", f"set{suffix}")
        def seed(original: Function, *args: Any, **kwargs: Any) -> None:
            streams.attribute_draws_to(streams.current_location)
            original(*args, **kwargs)
            seeded.add(source)
            streams.attribute_draws_to(None)
            # Putting back an unseeded state, as Lightning does, is no seeding.
            if state() in unseeded_states:
                seeded.remove(source)
                streams.attribute_draws_to(None)

    @after_import("random")
    def _(random: Any) -> None:
        true_seed = random.seed

        def after_fork() -> None:
            """Python reseeds this stream in each child, whatever the parent did."""
            seeded.add(Source.PYTHON_RNG)
            streams.attribute_draws_to(None)
            if run_config.has_override(Source.PYTHON_RNG):
                true_seed(_OVERRIDE_SEED)
            seeded.remove(Source.PYTHON_RNG)
            streams.attribute_draws_to(None)

        instrument_stream(Source.PYTHON_RNG, random, random.getstate, "state")
        os.register_at_fork(after_in_child=after_fork)

    @after_import("numpy.random")
    def _(random: Any) -> None:
        instrument_stream(Source.NUMPY_RNG, random, get_numpy_state, "_state")

    @after_import("torch")
    def _(torch: Any) -> None:
        if run_config.has_override(Source.TORCH_RNG):
            torch.manual_seed(_OVERRIDE_SEED)
        generator = torch.default_generator
        default_seeds = {generator.initial_seed()}

        def reseed(seed: int) -> None:
            torch.manual_seed(seed)
            default_seeds.add(seed)

        def is_seeded() -> bool:
            return generator.initial_seed() not in default_seeds

        streams.add(Stream(Source.TORCH_RNG, get_torch_state, is_seeded, reseed))

    return streams
