"""Reset torch's weights after each update, and perturb them in a control run."""

from collections.abc import Iterable

import torch

from jaxcheck_runtime.introspection.torch_kernels import view_bytes
from jaxcheck_runtime.probe.pytorch.parameter_names import NamedTensors
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state.anchoring import AnchorNoise
from jaxcheck_runtime.protocol.trace import RunFlag

_noise = AnchorNoise(
    lambda signs, shape, size: size * view_bytes(signs, "int8").float().view(shape)
)


def _get_local_data(weight: torch.Tensor) -> torch.Tensor | None:
    """`data` has its own version counter, so a graph that saved the weight stays valid."""
    if torch.nn.parameter.is_lazy(weight):
        return None
    data = getattr(weight, "_local_tensor", weight).data
    is_plain = type(data) is torch.Tensor and data.layout is torch.strided and not data.is_meta
    return data if is_plain and data.is_floating_point() else None


class WeightAnchors:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._anchors: dict[str, torch.Tensor] = {}  # on the CPU, to spare the device's memory
        self._perturbed_ids: set[int] = set()

    def perturb_once(self, weights: Iterable[torch.Tensor]) -> None:
        """For the first step, and for weights that are never updated."""
        for weight in weights if self._recorder.run_config.perturbation else ():
            if (
                id(weight) not in self._perturbed_ids
                and (data := _get_local_data(weight)) is not None
            ):
                self._perturbed_ids.add(id(weight))
                data.copy_(self._perturb(data.cpu(), len(self._perturbed_ids)))

    def save(self, named: NamedTensors) -> None:
        for name, weight in named:
            if name not in self._anchors and (data := _get_local_data(weight)) is not None:
                anchor = data.to("cpu", copy=True)
                self._anchors[name] = (
                    anchor if anchor.any() else _noise.get_zero_offset(anchor.shape)
                )

    def restore(self, named: NamedTensors) -> NamedTensors:
        """Returns the weights that were reset."""
        restored = []
        for name, weight in named:
            data, anchor = _get_local_data(weight), self._anchors.get(name)
            if data is not None and anchor is not None and data.shape == anchor.shape:
                data.copy_(self._perturb(anchor, (name, self._recorder.step)))
                restored.append((name, weight))
                self._recorder.emit_event_once("flag", RunFlag.ANCHORED)
        return restored

    def _perturb(self, values: torch.Tensor, key: object) -> torch.Tensor:
        if not (size := self._recorder.run_config.perturbation):
            return values
        self._recorder.emit_event_once("flag", RunFlag.PERTURBED)
        fractions: torch.Tensor = _noise.get_perturbation(values.shape, size, key)
        return values + values * fractions
