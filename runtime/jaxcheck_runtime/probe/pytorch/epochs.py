"""Count the epochs of the DataLoaders that feed the training, and truncate them if asked to."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from torch.utils.data import dataloader

from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder


def install(recorder: Recorder, get_update_count: Callable[[], int]) -> None:
    max_batch_count = recorder.run_config.max_epoch_batches
    # For each iterator whose epoch is not yet known to train: the update count at its start.
    start_counts: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
    training_iterators: weakref.WeakSet[Any] = weakref.WeakSet()

    @wrap_attribute(dataloader.DataLoader, "__iter__")
    def start_epoch(original: Function, loader: Any) -> Any:
        for action in recorder.on_batch:
            action()
        return original(loader)

    @wrap_attribute(dataloader._BaseDataLoaderIter, "__next__")
    def get_next_batch(original: Function, iterator: Any) -> Any:
        for action in recorder.on_batch:
            action()
        batch_count = iterator._num_yielded
        if batch_count == 0:
            start_counts[iterator] = get_update_count()
        elif iterator in start_counts and get_update_count() > start_counts[iterator]:
            del start_counts[iterator]
            training_iterators.add(iterator)
            recorder.emit_event("epoch", recorder.step, batch_count)
        if iterator in training_iterators and recorder.run_config.record_saves:
            recorder.is_mid_epoch = False
            with suppress(TypeError):  # a stream has no length
                recorder.is_mid_epoch = batch_count + 1 < len(iterator)
        if max_batch_count and batch_count >= max_batch_count:
            raise StopIteration
        return original(iterator)

    if max_batch_count:  # trainers derive their schedules, and the time to validate, from this
        wrap_attribute(dataloader.DataLoader, "__len__")(
            lambda original, loader: min(original(loader), max_batch_count)
        )
