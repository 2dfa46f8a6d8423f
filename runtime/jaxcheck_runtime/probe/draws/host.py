"""The draws of NumPy and of Python's `random`."""

import functools
import pickle
from typing import Any

from jaxcheck_runtime.probe.draws.log import DrawLog, find_seed_location
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, set_on_builtin_type, wrap_attribute
from jaxcheck_runtime.protocol.draws import NOISE, ORDER
from jaxcheck_runtime.protocol.source_location import SourceLocation

_ORDER_FUNCTIONS = frozenset(
    {"shuffle", "permutation", "permuted", "choice", "choices", "randint", "randrange", "integers"}
)
_NON_DRAWS = ("seed", "spawn", "get_state", "set_state", "getstate", "setstate", "getrandbits")


def _list_draw_methods(generator_type: type) -> list[str]:
    names = (name for name in dir(generator_type) if name[0].islower() and name not in _NON_DRAWS)
    return [name for name in names if callable(getattr(generator_type, name))]


def install(log: DrawLog) -> None:
    seed_locations: dict[object, SourceLocation | None] = {}

    @after_import("random")
    def _(random: Any) -> None:
        get_state, set_state = random.Random.getstate, random.Random.setstate

        def draw(name: str, generator: Any, call: Function) -> Any:
            kind = ORDER if name in _ORDER_FUNCTIONS or name == "sample" else NOISE
            if isinstance(generator, random.SystemRandom):
                return call()
            accessors = (functools.partial(method, generator) for method in (get_state, set_state))
            return log.draw_from_stream(
                name, kind, seed_locations.get(id(generator)), call, *accessors, pickle.dumps
            )  # type: ignore[call-arg]

        @wrap_attribute(random.Random, "seed")
        def seed(original: Function, generator: object, /, *args: Any, **kwargs: Any) -> None:
            seed_locations[id(generator)] = find_seed_location()
            original(generator, *args, **kwargs)

        @wrap_attribute(random, "seed")
        def seed_global_stream(original: Function, /, *args: Any, **kwargs: Any) -> None:
            seed_locations[id(random._inst)] = find_seed_location()
            original(*args, **kwargs)

        _instrument_global_stream(random, random._inst, draw)
        for name in _list_draw_methods(random.Random):
            _instrument_method(random.Random, name, draw, setattr)

    @after_import("numpy.random")
    def _(random: Any) -> None:
        def draw(name: str, generator: Any, call: Function) -> Any:
            is_legacy = isinstance(generator, random.RandomState)
            bits = generator._bit_generator if is_legacy else generator.bit_generator
            key = id(bits) if is_legacy else repr(getattr(bits.seed_seq, "entropy", None))
            return log.draw_from_stream(
                name,
                ORDER if name in _ORDER_FUNCTIONS else NOISE,
                seed_locations.get(key),
                call,
                lambda: bits.state,
                functools.partial(setattr, bits, "state"),
                pickle.dumps,
            )

        @wrap_attribute(random, "default_rng")
        def create_generator(original: Function, /, *args: Any, **kwargs: Any) -> Any:
            generator = original(*args, **kwargs)
            entropy = getattr(generator.bit_generator.seed_seq, "entropy", None)
            seed_locations[repr(entropy)] = find_seed_location()
            return generator

        seed_legacy_bits = random.MT19937._legacy_seeding

        def seed(bits: object, value: object) -> None:
            """Called by `RandomState`, by its `seed`, and by `np.random.seed`."""
            seed_locations[id(bits)] = find_seed_location()
            seed_legacy_bits(bits, value)

        set_on_builtin_type(random.MT19937, "_legacy_seeding", seed)
        _instrument_global_stream(random, random.mtrand._rand, draw)
        for generator_type in (random.Generator, random.RandomState):
            for name in _list_draw_methods(generator_type):
                _instrument_method(generator_type, name, draw, set_on_builtin_type)


def _instrument_method(generator_type: type, name: str, draw: Function, patch: Function) -> None:
    original = getattr(generator_type, name)

    @functools.wraps(original)
    def method(generator: object, /, *args: Any, **kwargs: Any) -> Any:
        return draw(name, generator, lambda: original(generator, *args, **kwargs))

    patch(generator_type, name, method)


def _instrument_global_stream(module: Any, generator: object, draw: Function) -> None:
    """The module's functions were bound to `generator` before its methods were instrumented."""

    def call(name: str, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return draw(name, generator, lambda: original(*args, **kwargs))

    for name in _list_draw_methods(type(generator)):
        if hasattr(module, name):
            wrap_attribute(module, name)(functools.partial(call, name))
