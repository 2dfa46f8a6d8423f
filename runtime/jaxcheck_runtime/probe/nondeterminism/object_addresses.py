"""Memory addresses, which order a set of plain objects and are all that `id` returns."""

import builtins
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.import_hooks import after_import, during_library_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import RunConfig

_MIN_MODULE_COUNT = 20  # an import of more modules than this uses up the freed blocks
_original_id = id
_retained_objects: list[object] = []


def install(recorder: Recorder) -> None:
    run_config = recorder.run_config
    if run_config.has_override(Source.ADDRESS_ORDER):
        _override_addresses()
    elif run_config.variant:
        _perturb_heap(run_config)

        @contextmanager
        def perturb_after_import() -> Iterator[None]:
            module_count = len(sys.modules)
            yield
            if len(sys.modules) > module_count + _MIN_MODULE_COUNT:
                _perturb_heap(run_config)

        during_library_import.append(perturb_after_import)
        for framework in ("torch", "jax"):  # which a fork server may have imported
            after_import(framework)(lambda _: _perturb_heap(run_config))


def _perturb_heap(run_config: RunConfig) -> None:
    """Address randomisation leaves the low bits alone, and a small set looks only at those.

    The freed blocks also change the content of uninitialized memory.
    """
    generator = random.Random(run_config.variant)
    sizes = [*range(0, 512, 16)] * 100 + [1 << power for power in range(9, 17)] * 4
    blocks = [bytes([run_config.fill_byte]) * size for size in sizes]
    _retained_objects.extend(generator.sample(blocks, len(blocks) // 2))


def _override_addresses() -> None:
    """Hash by order of first use instead. Each object is kept, so that no number is reused."""
    serial_numbers: dict[int, int] = {}

    def get_serial_number(value: object) -> int:
        if _original_id(value) not in serial_numbers:
            serial_numbers[_original_id(value)] = (
                16 * len(serial_numbers) + len(serial_numbers) % 16
            )
            _retained_objects.append(value)
        return serial_numbers[_original_id(value)]

    wrap_attribute(builtins, "id")(
        lambda _, value: (get_serial_number if _is_called_by_user() else _original_id)(value)
    )

    @wrap_attribute(builtins, "__build_class__")
    def build_class(original: Function, body: Any, /, *args: Any, **kwargs: Any) -> Any:
        cls = original(body, *args, **kwargs)
        is_user_class = isinstance(cls, type) and not call_stack.is_library(
            body.__code__.co_filename
        )
        if is_user_class and cls.__hash__ is object.__hash__:
            type.__setattr__(cls, "__hash__", get_serial_number)
        return cls

    @after_import("torch")
    def _(torch: ModuleType) -> None:
        torch.Tensor.__hash__ = torch.nn.Module.__hash__ = get_serial_number


def _is_called_by_user() -> bool:
    caller = next(
        frame for frame in call_stack.iter_frames() if frame.f_code.co_filename != __file__
    )
    return not call_stack.is_library(caller.f_code.co_filename)
