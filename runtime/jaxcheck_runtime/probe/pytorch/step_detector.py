"""Find PyTorch's training steps, and record their state.

A step holds one update by each optimizer, or one manual update. It ends only when the next one
begins, so that what follows an update, such as averaging the weights, still belongs to it.
"""

import gc
import threading
import weakref
from array import array
from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules.dropout import _DropoutNd
from torch.optim import Optimizer

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import is_torch_tensor, to_host_tensor
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.introspection.tensor_summary import HostTensor, from_bytes
from jaxcheck_runtime.probe.pytorch import precision
from jaxcheck_runtime.probe.pytorch.anchoring import WeightAnchors
from jaxcheck_runtime.probe.pytorch.autograd_graph import read_graph
from jaxcheck_runtime.probe.pytorch.parameter_names import ModelRegistry, NamedTensors
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state import outputs
from jaxcheck_runtime.probe.state.shadow_parameters import ShadowParameters
from jaxcheck_runtime.protocol.trace import Entry, Role, RunFlag

_MAX_EXTRA_STEPS = 10  # to wait for an optimizer that has not stepped, as a GAN's generator
_MAX_BACKWARD_COUNT = 1024  # with no update between them


def _find_tensors(name: str, value: object) -> NamedTensors:
    return ObjectSearch(is_torch_tensor).find_within(name, value)


def _get_weights(optimizer: Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _compute_digest(tensor: torch.Tensor) -> str:
    return host_tensor.digest if (host_tensor := to_host_tensor(tensor)) else ""


def _get_gradient(weight: torch.Tensor) -> torch.Tensor | None:
    return weight.grad if weight.is_leaf or weight.retains_grad else None


class StepDetector:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.models = ModelRegistry()
        self.optimizers: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()
        self._shadow_parameters = ShadowParameters(recorder)
        self._anchors = WeightAnchors(recorder) if recorder.run_config.anchor_weights else None
        self._anchored_weights: NamedTensors = []  # from which the next step starts
        self._forward_calls: deque[tuple[NamedTensors, NamedTensors]] = deque(maxlen=8)
        self.unscaled_losses: dict[
            int, torch.Tensor
        ] = {}  # by the id of a gradient scaler's result
        self._pending_entries: list[Entry] = []  # the next update tells which step these belong to
        self._backward_count = 0
        self.update_count = 0
        # An optimizer goes by the id of its first weight: some scripts make a new one each step.
        self._updated_now: set[int] = set()
        self._updated_ever: set[int] = set()
        self._updating: list[Optimizer] = []  # a subclass's `super().step()` fires hooks again
        self._has_closure = False
        self._recorded: dict[int, tuple[str, torch.Tensor, str]] = {}  # this step's weights
        self._tracked: NamedTensors = []  # to detect a manual update
        self._tracked_digests: list[str] = []

    def before_forward(self, module: Module) -> None:
        is_main = threading.current_thread() is threading.main_thread()
        for action in self._recorder.on_forward if is_main and torch.is_grad_enabled() else ():
            action()
        if is_main and torch.is_grad_enabled() and self.models.is_trained(module):
            self._end_step_if_complete()
        if self._anchors:
            self._anchors.perturb_once(module.parameters())
        self._recorder.start_computing()

    def after_forward(self, module: Module, args: Any, kwargs: Any, result: object) -> None:
        has_weights = next(module.parameters(), None) is not None
        if has_weights and not self._recorder.is_training:
            precision.report_reduced_precision(self._recorder, module.parameters())
        if has_weights and torch.is_grad_enabled():
            inputs = _find_tensors("input", args[0] if len(args) == 1 else args)
            for name, value in kwargs.items():
                inputs += _find_tensors(name, value)
            inputs = [(name, tensor) for name, tensor in inputs if not tensor.requires_grad]
            self._forward_calls.append(
                (inputs, _find_tensors("output", result) if self._anchors else [])
            )
        if has_weights and not self._recorder.is_training:
            outputs.record_nested_tensors(self._recorder, f"{type(module).__name__} output", result)
        is_inference = not (torch.is_grad_enabled() and module.training)
        is_evaluation = is_inference or not (self._recorder.is_training or self.optimizers)
        if has_weights and is_evaluation:
            self._report_active_dropout(module, is_inference)
            outputs.record_evaluation(self._recorder, type(module).__name__, result)

    def _report_active_dropout(self, module: Module, is_inference: bool) -> None:
        if not (self._recorder.run_config.is_experiment and module.training):
            return
        is_active = any(
            isinstance(layer, _DropoutNd) and layer.training and layer.p > 0
            for layer in module.modules()
        )
        if is_active and is_inference:
            for frame in call_stack.iter_user_frames():
                location = call_stack.get_frame_location(frame)
                self._recorder.emit_event_once("evaluation-dropout", location)

    def before_backward(self, roots: object) -> None:
        losses = [loss for _, loss in _find_tensors("", roots)]
        leaves: list[torch.Tensor] = []
        if not self._updated_ever or self._recorder.step <= 3:
            leaves, may_race = read_graph(losses)
            if may_race:
                self._recorder.emit_event_once("flag", RunFlag.RACY_OP)
        self._before_gradient(leaves)
        if not self._recorder.is_training:
            precision.report_reduced_precision(self._recorder, leaves)
        unscaled = [self.unscaled_losses.pop(id(loss), loss) for loss in losses]
        self.unscaled_losses.clear()
        self._add_pending(Role.LOSS, [("loss", loss) for loss in unscaled])

    def after_backward(self, gradients: object) -> None:
        if not self.optimizers:
            named = [(f"{name}.grad", _get_gradient(weight)) for name, weight in self._tracked]
            self._add_pending(Role.GRADIENT, _find_tensors("gradient", gradients) or named)

    def before_func_grad(self, weights: object) -> None:
        self._before_gradient([weight for _, weight in _find_tensors("", weights)])

    def after_func_grad(self, gradients: object, value: object) -> None:
        self._add_pending(Role.LOSS, _find_tensors("loss", value))
        self._add_pending(Role.GRADIENT, _find_tensors("gradient", gradients))

    def _before_gradient(self, leaves: list[torch.Tensor]) -> None:
        self._backward_count += 1
        self._end_step_if_complete(leaves)
        if not (self._updated_ever or self._updating):
            self._track_leaves(leaves)
        self._recorder.start_computing()
        while self._forward_calls:
            inputs, results = self._forward_calls.popleft()
            self._add_pending(Role.INPUT, inputs)
            # As float32, so that a side with autocast can be compared to one without.
            self._add_pending(
                Role.FORWARD,
                [(name, x.detach().float()) for name, x in results if x.is_floating_point()],
            )

    def _add_pending(self, role: Role, named: Sequence[tuple[str, torch.Tensor | None]]) -> None:
        for name, tensor in named:
            if host_tensor := to_host_tensor(tensor):
                self._pending_entries.append(self._recorder.create_entry(role, name, host_tensor))

    def _commit_pending(self) -> None:
        self._recorder.entries += self._pending_entries
        self._pending_entries, self._backward_count = [], 0

    def _track_leaves(self, leaves: list[torch.Tensor]) -> None:
        is_first = not (self._tracked or self._recorder.is_training)
        if self.optimizers:  # which may be there for `zero_grad` alone
            owned = set(map(id, self._get_all_weights()))
            leaves = [leaf for leaf in leaves if id(leaf) in owned] or leaves
        self._tracked = self.models.name_weights(leaves, self._get_all_weights())
        self._tracked_digests = [_compute_digest(leaf) for leaf in self._get_sentinel_leaves()]
        if is_first and not self.optimizers:
            self._record_initial_weights(self._tracked)

    def _get_sentinel_leaves(self) -> list[torch.Tensor]:
        leaves = [leaf for _, leaf in self._tracked]
        return sorted(leaves, key=torch.Tensor.numel)[:4] if self.optimizers else leaves

    def _get_all_weights(self) -> list[torch.Tensor]:
        return [
            weight for optimizer in self.optimizers.values() for weight in _get_weights(optimizer)
        ]

    def _record_initial_weights(self, named: NamedTensors) -> None:
        self._add_pending(Role.INITIAL, named)
        if self._anchors:
            self._anchors.save(named)
        self._shadow_parameters.add_model(tuple(weight.shape) for _, weight in named)
        for name, weight in named:
            if host_tensor := to_host_tensor(weight):
                self._shadow_parameters.add_weight(name, host_tensor)
        self._shadow_parameters.record_initial_digests(self._get_recorded_ids())

    def _find_manual_update(self, leaves: list[torch.Tensor]) -> NamedTensors:
        if [_compute_digest(leaf) for leaf in self._get_sentinel_leaves()] != self._tracked_digests:
            return self._tracked
        # `w = (w - rate * w.grad).detach().requires_grad_()` makes new weights instead.
        old = [leaf for _, leaf in self._tracked]
        is_new = set(map(id, old)).isdisjoint(map(id, leaves)) and not self.optimizers
        if is_new and [leaf.shape for leaf in old] == [leaf.shape for leaf in leaves]:
            return [(name, leaf) for (name, _), leaf in zip(self._tracked, leaves, strict=True)]
        return []

    def _end_step_if_complete(self, leaves: list[torch.Tensor] | None = None) -> None:
        if self._updating:
            return
        if self._updated_now:
            if self._updated_now >= self._get_optimizer_keys():
                self._end_step()
            return
        manually_updated = self._find_manual_update(leaves or []) if self._tracked else []
        if manually_updated or self._backward_count > _MAX_BACKWARD_COUNT:
            self._commit_pending()
            self._record_weights(manually_updated or self._tracked)
            self._restore_anchors(manually_updated)
            self._tracked = []
            self._end_step()

    def _get_optimizer_keys(self) -> set[int]:
        return {
            id(weights[0])
            for optimizer in self.optimizers.values()
            if (weights := _get_weights(optimizer))
        }

    def before_update(self, optimizer: Optimizer, args: Any, kwargs: Any) -> None:
        weights = _get_weights(optimizer)
        if weights and not self._updating:
            if id(weights[0]) in self._updated_now:
                self._end_step()
            self._tracked = []
            named = self.models.name_weights(weights, self._get_all_weights())
            if id(weights[0]) not in self._updated_ever:
                self._record_initial_weights(named)
            self._has_closure = any(map(callable, (*args[1:], *kwargs.values())))
            if not self._has_closure:  # now, since some optimizers clear them
                self._add_gradients(optimizer, named)
        self._updating.append(optimizer)

    def after_update(self, optimizer: Optimizer, *_: object) -> None:
        self._updating.pop()
        if not (weights := _get_weights(optimizer)):
            return
        self._updated_now.add(id(weights[0]))
        self._updated_ever.add(id(weights[0]))
        if self._updating:
            return
        named = self.models.name_weights(weights)
        if self._has_closure:
            self._add_gradients(optimizer, named)
        self._commit_pending()
        self._record_weights(named)
        for name, weight in named:
            if self._recorder.skips_auxiliary(weight.numel()):
                continue
            for key, value in optimizer.state.get(weight, {}).items():
                for part, tensor in _find_tensors(f"{name}.{key}", value):
                    self._add(Role.OPTIMIZER, part, tensor)
        rates = [float(group["lr"]) for group in optimizer.param_groups if group.get("lr")]
        self._recorder.add(
            Role.OPTIMIZER, "lr", from_bytes(array("f", sorted(rates)).tobytes(), "float32")
        )
        self._restore_anchors(named)

    def skip_update(self, optimizer: Optimizer) -> None:
        """An update that a gradient scaler skips is still a step, or later ones would shift."""
        self._recorder.emit_event_once("flag", RunFlag.SKIPPED_UPDATE)
        self.before_update(optimizer, (), {})
        self.after_update(optimizer)

    def _add_gradients(self, optimizer: Optimizer, named: NamedTensors) -> None:
        scale = getattr(optimizer, "grad_scale", None)  # a fused optimizer unscales them itself
        for name, weight in named:
            gradient = _get_gradient(weight)
            if gradient is not None and not self._recorder.skips_auxiliary(weight.numel()):
                gradient = gradient if scale is None else gradient / scale
                self._add_pending(Role.GRADIENT, [(f"{name}.grad", gradient)])

    def _restore_anchors(self, named: NamedTensors) -> None:
        if self._anchors:
            self._anchored_weights += self._anchors.restore(named)

    def _record_weights(self, named: NamedTensors) -> None:
        is_first_update = not self._recorded
        self.update_count += 1
        self._recorder.start_training(call_stack.find_user_location())
        for name, weight in named:
            if host_tensor := self._add(Role.PARAMETER, name, weight):
                self._recorded[id(weight)] = name, weight, self._recorder.entries[-1].digest
                self._shadow_parameters.add_weight(name, host_tensor)
        if is_first_update or len(self.optimizers) <= 8:  # there may be one for each weight
            for name, buffer in self.models.iter_buffers():
                self._add(Role.BUFFER, name, buffer)

    def _add(self, role: Role, name: str, tensor: torch.Tensor) -> HostTensor | None:
        if host_tensor := to_host_tensor(tensor):
            self._recorder.add(role, name, host_tensor)
        return host_tensor

    def _get_recorded_ids(self) -> set[int]:
        tensors = [
            tensor for _, tensor in (*self.models.iter_parameters(), *self.models.iter_buffers())
        ]
        tensors += [weight for _, weight in self._tracked] + self._get_all_weights()
        for optimizer in self.optimizers.values():
            tensors += [
                value
                for state in optimizer.state.values()
                if isinstance(state, dict)
                for value in state.values()
            ]
        return set(map(id, tensors)) | self._recorded.keys()

    def _record_remaining_state(self, is_final: bool) -> None:
        """Whatever was changed outside an update shows in the next step, if there is one."""
        if is_final and not self._anchors:
            for name, weight, digest in self._recorded.values():
                if _compute_digest(weight) != digest:
                    self._add(Role.PARAMETER, name, weight)
        if self._recorder.is_full_step:
            for name, parameter in self.models.iter_parameters():
                if id(parameter) not in self._recorded:
                    self._add(Role.PARAMETER, name, parameter)
            self._shadow_parameters.record(self._get_recorded_ids())
        self._updated_now, self._recorded = set(), {}

    def _has_idle_optimizer(self) -> bool:
        return bool(self._updated_ever) and not self._get_optimizer_keys() <= self._updated_ever

    def _end_step(self) -> None:
        recorder = self._recorder
        self._record_remaining_state(recorder.is_last_step)
        if recorder.is_last_step and self._has_idle_optimizer():
            gc.collect()  # or the length of the run would depend on when a discarded one is freed
        is_waiting = self._has_idle_optimizer()
        step_limit = recorder.run_config.steps
        if is_waiting and step_limit and recorder.step == step_limit + _MAX_EXTRA_STEPS:
            recorder.emit_event_once("flag", RunFlag.IDLE_OPTIMIZER)
            is_waiting = False
        recorder.end_step(may_halt=not is_waiting)
        self._add_pending(Role.INITIAL, self._anchored_weights)
        self._anchored_weights = []

    def on_mark(self) -> None:
        self._end_step_if_complete()
        self._commit_pending()
        if self._recorded:
            self._record_remaining_state(is_final=True)

    def report_idle_optimizer(self) -> None:
        if self._has_idle_optimizer():
            self._recorder.emit_event_once("flag", RunFlag.IDLE_OPTIMIZER)

    def finish(self) -> None:
        if not self._updated_now:
            self._end_step_if_complete()
        if self._recorded:
            self._record_remaining_state(is_final=True)
        elif not self._recorder.is_training:
            self._commit_pending()
            outputs.record_variables(self._recorder)
