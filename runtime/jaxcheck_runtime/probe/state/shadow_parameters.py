"""Find training state that no optimizer knows of: averaged weights, or hand-written moments.

It is recognized by shapes and values, since a timing or a sample for a plot must not count.
"""

import math
import operator
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import Any

from jaxcheck_runtime.introspection.host_tensors import is_tensor, to_host_tensor
from jaxcheck_runtime.introspection.object_graph import NamedObjects, ObjectSearch
from jaxcheck_runtime.introspection.tensor_summary import HostTensor, from_numpy
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.trace import Role

Shape = tuple[int, ...]
_COMPARED_ELEMENT_COUNT = 256
_MIN_COSINE = 0.9
_MIN_SIGNIFICANT_ELEMENT_COUNT = 16


class ShadowParameters:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._models: set[frozenset[Shape]] = set()
        self._weight_prefixes: dict[Shape, dict[str, Sequence[float]]] = defaultdict(dict)
        self._first_digests: dict[str, str] | None = None
        self._always_similar: set[str] | None = None

    def add_model(self, shapes: Iterable[Shape]) -> None:
        self._models.add(frozenset(shapes))

    def add_weight(self, name: str, host_tensor: HostTensor) -> None:
        if self._recorder.is_full_step:
            self._weight_prefixes[tuple(host_tensor.shape)][name] = host_tensor.get_first_values(
                _COMPARED_ELEMENT_COUNT
            )

    def record_initial_digests(self, recorded: Container[int]) -> None:
        """An unused model that never changes is no training state, however it was initialised."""
        if self._first_digests is None:
            self._first_digests = {
                name: host_tensor.digest
                for name, host_tensor in self._find_shadow_tensors(recorded)
            }

    def record(self, recorded: Container[int]) -> None:
        """`recorded` holds the ids of the tensors that are known already."""
        if self._recorder.is_full_step:
            for name, host_tensor in self._find_shadow_tensors(recorded):
                if host_tensor.digest != (self._first_digests or {}).get(name):
                    self._recorder.add(Role.COPY, name, host_tensor)

    def _find_shadow_tensors(self, recorded: Container[int]) -> Iterable[tuple[str, HostTensor]]:
        shapes = frozenset().union(*self._models)
        model_copies: NamedObjects = []

        def filter_candidates(tensors: NamedObjects) -> NamedObjects:
            return [
                named_tensor
                for named_tensor in tensors
                if id(named_tensor[1]) not in recorded and _get_shape(named_tensor[1]) in shapes
            ]

        def extract_model_copies(tensors: NamedObjects) -> NamedObjects:
            tensors = filter_candidates(tensors)
            held_shapes = {_get_shape(tensor) for _, tensor in tensors}
            if any(len(model) > 1 and model <= held_shapes for model in self._models):
                model_copies.extend(tensors)
                return []
            return tensors

        search = ObjectSearch(
            lambda value: is_tensor(value) or _is_numpy_array(value), extract_model_copies
        )
        unmatched = filter_candidates(search.find_in_user_variables())
        yield from (
            (name, host_tensor)
            for name, tensor in model_copies
            if (host_tensor := self._read_tensor(tensor))
        )
        previously_similar, self._always_similar = self._always_similar, set()
        for name, tensor in unmatched:
            if not (host_tensor := self._read_tensor(tensor)):
                continue
            prefix = host_tensor.get_first_values(_COMPARED_ELEMENT_COUNT)
            is_similar = self._resembles_a_weight(prefix, tuple(host_tensor.shape))
            if (
                (is_similar or not any(prefix))
                if previously_similar is None
                else (is_similar and name in previously_similar)
            ):
                self._always_similar.add(name)
            # A few random numbers resemble a weight now and then, but not from the start.
            if name in self._always_similar or (
                is_similar and len(prefix) >= _MIN_SIGNIFICANT_ELEMENT_COUNT
            ):
                yield name, host_tensor

    def _read_tensor(self, tensor: Any) -> HostTensor | None:
        if _is_numpy_array(tensor):
            return from_numpy(tensor) if tensor.dtype.kind == "f" else None
        return to_host_tensor(tensor)

    def _resembles_a_weight(self, prefix: Sequence[float], shape: Shape) -> bool:
        threshold = _MIN_COSINE * math.hypot(*prefix)
        return len(prefix) > 2 and any(
            sum(map(operator.mul, prefix, weight)) > threshold * math.hypot(*weight)
            for weight in self._weight_prefixes[shape].values()
            if len(weight) == len(prefix)
        )


def _is_numpy_array(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)


def _get_shape(tensor: Any) -> Shape | None:
    try:
        return tuple(tensor.shape)
    except RuntimeError:  # a lazy module's parameter, or a nested tensor
        return None
