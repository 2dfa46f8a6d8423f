"""Record the values that the user's code saves to binary files, or passes to a tracker."""

import functools
import re
import sys
from collections.abc import Iterator
from typing import Any
from zlib import crc32

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.probe.import_hooks import hook_function
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.results.numbers import extract_numbers, is_measurement_label, is_result
from jaxcheck_runtime.protocol.trace import Role

# The functions of each module, and how many leading arguments are a path or `self`.
_WRITERS = {
    "pickle": {"dump": 0},
    "joblib": {"dump": 0},
    "numpy": {"save": 1, "savez": 1, "savez_compressed": 1},
    "torch": {"save": 0},
    "safetensors.torch": {"save_file": 0},
    "safetensors.numpy": {"save_file": 0},
    "safetensors.flax": {"save_file": 0},
    "torchvision.utils": {"save_image": 0},
    "matplotlib.pyplot": {"imsave": 1},
    "h5py": {"Group.create_dataset": 1},
    "mlflow": {"log_metric": 0, "log_metrics": 0},
    "accelerate": {"Accelerator.log": 1},
    "tqdm.std": {"tqdm.set_postfix": 1, "tqdm.set_description": 1},
    **{
        f"{package}.writer": {"SummaryWriter.add_scalar": 1, "SummaryWriter.add_scalars": 1}
        for package in ("torch.utils.tensorboard", "tensorboardX")
    },
    **{
        f"{package}.core.module": {"LightningModule.log": 1, "LightningModule.log_dict": 1}
        for package in ("lightning.pytorch", "pytorch_lightning")
    },
}
# A checkpoint may hold the state of a stream that has no seed because nothing draws from it.
_RNG_LABEL = re.compile(r"rng|random_?state", re.I)
_MERSENNE_TWISTER_LENGTHS = (624, 625)
_TORCH_RNG_BYTES = 5056


def install(recorder: Recorder) -> None:
    if not recorder.run_config.record_results:
        return
    record = recorder.abort_on_error(functools.partial(_record_call, recorder))

    def create_hook(path: str, skipped_count: int) -> Function:
        def call(original: Function, /, *args: Any, **kwargs: Any) -> Any:
            record(path, args[skipped_count:], kwargs)
            return original(*args, **kwargs)

        return call

    def start_wandb_run(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        run = original(*args, **kwargs)
        # A disabled run replaces both with functions of its own.
        for owner in (sys.modules["wandb"], run):
            if hasattr(owner, "log"):
                wrap_attribute(owner, "log")(create_hook("log", 0))
        return run

    for module_name, functions in _WRITERS.items():
        for path, skipped_count in functions.items():
            hook_function(module_name, path, create_hook(path, skipped_count))
    hook_function("wandb", "init", start_wandb_run)


def _record_call(
    recorder: Recorder, function: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    if not (recorder.records_results and (location := call_stack.find_caller_location())):
        return
    if args and isinstance(args[0], str):  # a metric's name, or a progress bar's description
        numbers = extract_numbers(args[0], recorder.has_read_clock)
        value: object = {args[0]: (args[1:2], kwargs), "": list(map(float, _split(numbers)))}
    else:
        value = args[:1] if function in ("dump", "save", "save_file") else args, kwargs
    if digests := list(_iter_digests(value, recorder.has_read_clock)):
        recorder.add_result(Role.SAVED, location, f"{sum(digests):x}", function)


def _split(numbers: list[str]) -> list[str]:
    return [part for number in numbers for part in number.split("/")]


def _iter_digests(value: object, has_read_clock: bool) -> Iterator[int]:
    from jaxcheck_runtime.introspection import host_tensors as tensors

    def is_leaf(item: Any) -> bool:
        return _is_rng_state(item) or tensors.is_tensor(item) or tensors.is_numeric(item)

    for name, leaf in ObjectSearch(is_leaf).find_within("", value):
        label = re.sub(r"\[\d+\]", "", name)
        if _is_rng_state(leaf) or _RNG_LABEL.search(label):
            continue
        if type(leaf) in (int, float):
            if is_result(repr(leaf), label, has_read_clock):
                yield crc32(f"{_get_index_path(name)} {leaf!r}".encode())
        elif not is_measurement_label(label, has_read_clock) and (
            host_tensor := tensors.convert_numeric_value(leaf)
        ):
            yield crc32(f"{_get_index_path(name)} {host_tensor.digest}".encode())


def _get_index_path(name: str) -> list[str]:
    """The order of a list is part of a result. Its keys may be run names or paths."""
    return re.findall(r"\[\d+\]", name)


def _is_rng_state(value: Any) -> bool:
    if type(value) is tuple:
        return len(value) in _MERSENNE_TWISTER_LENGTHS or (
            len(value) == 5 and type(value[0]) is str and value[0] == "MT19937"
        )
    torch = sys.modules.get("torch")
    if not torch or type(value) is not torch.Tensor or value.dtype != torch.uint8:
        return False
    return bool(value.shape == (_TORCH_RNG_BYTES,))
