"""The order of directory listings. `glob`, `os.walk` and `pathlib` all use these two calls."""

import os
from collections.abc import Iterator
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.protocol.overrides import Source


class ScandirIterator(Iterator[Any]):
    """Behaves as the result of `os.scandir`."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "ScandirIterator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def install(event_sink: EventSink) -> None:
    run_config = event_sink.run_config

    @wrap_attribute(os, "listdir", "scandir")
    def list_directory(original: Function, path: Any = None) -> Any:
        listing = original() if path is None else original(path)
        if isinstance(path, int) or not (location := call_stack.find_user_location()):
            return listing
        if path and call_stack.is_library(os.path.abspath(os.fsdecode(path)) + "/"):  # noqa: PTH100
            return listing
        entries = list(listing)
        if len(entries) > 1:
            event_sink.record_source_use(Source.FILE_ORDER, location)
        if run_config.has_override(Source.FILE_ORDER, location):
            entries.sort(key=lambda entry: getattr(entry, "name", entry))
        elif run_config.is_perturbed:
            entries.reverse()
        return entries if isinstance(listing, list) else ScandirIterator(entries)
