"""A CUDA graph replays a step without running Python, so the hooks are replayed with it."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from jaxcheck_runtime.probe.patching import Function, wrap_attribute


class _HookCall(NamedTuple):
    hook: Function
    args: tuple[Any, ...]  # their tensors are the graph's static memory
    is_grad_enabled: bool

    def run(self) -> None:
        with torch.set_grad_enabled(self.is_grad_enabled):
            self.hook(*self.args)


class GraphHooks:
    def __init__(self, precedes_replay: Callable[[Function], bool]) -> None:
        """`precedes_replay` tells whether a graph's first hook must see the state before it."""
        self._capturing: list[_HookCall] | None = None
        captured: weakref.WeakKeyDictionary[Any, list[_HookCall]] = weakref.WeakKeyDictionary()

        @wrap_attribute(torch.cuda.CUDAGraph, "capture_begin")
        def begin_capture(original: Function, graph: Any, /, *args: Any, **kwargs: Any) -> None:
            original(graph, *args, **kwargs)
            self._capturing = captured[graph] = []

        @wrap_attribute(torch.cuda.CUDAGraph, "capture_end")
        def end_capture(original: Function, graph: Any) -> None:
            self._capturing = None
            original(graph)

        @wrap_attribute(torch.cuda.CUDAGraph, "replay")
        def replay(original: Function, graph: Any) -> None:
            calls = captured.get(graph, [])
            early_count = int(bool(calls) and precedes_replay(calls[0].hook))
            for call in calls[:early_count]:
                call.run()
            original(graph)
            for call in calls[early_count:]:
                call.run()

    @property
    def is_capturing(self) -> bool:
        return self._capturing is not None

    def defer(self, hook: Function, args: tuple[Any, ...]) -> bool:
        """During a capture, in which no tensor can be read, keep the call for each replay."""
        if self._capturing is not None:
            self._capturing.append(_HookCall(hook, args, torch.is_grad_enabled()))
        return self._capturing is not None
