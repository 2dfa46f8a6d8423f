"""Find JAX's training steps, and record their state.

A step ends when a gradient that was taken in it is taken again at other weights. So accumulation
is one step, as is a round of a GAN, and whatever follows an update still belongs to it.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import convert_numeric_value, is_jax_array
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.introspection.tensor_summary import HostTensor
from jaxcheck_runtime.probe.jax.anchoring import WeightAnchors
from jaxcheck_runtime.probe.jax.jaxpr_analysis import ProgramInfo
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state.shadow_parameters import ShadowParameters
from jaxcheck_runtime.protocol.trace import OpRecord, Role, RunFlag

_MAX_CALL_COUNT = 256  # at the same weights


@dataclass
class _GradientFunction:
    """All calls of one function with weights of one shape, however often it is compiled."""

    serial_number: int
    anchors: WeightAnchors
    calls_in_step: int = 0
    weight_digests: list[str] = field(default_factory=list)
    results: dict[int, int] = field(default_factory=dict)  # the latest: id to index
    is_labelled: bool = False

    def get_slot(self, side: str, index: int) -> str:
        return f"{self.serial_number} {side} {index}"


def _get_weight_indices(program: ProgramInfo, arguments: Sequence[Any]) -> Sequence[int]:
    """Beside weights on the device, a NumPy array is a batch that happens to have their shape."""
    return [i for i in program.weights if is_jax_array(arguments[i])] or program.weights


def _get_name(names: Sequence[str], index: int, fallback: str) -> str:
    return (names[index] if index < len(names) else "") or f"{fallback}[{index}]"


class StepDetector:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._shadow_parameters = ShadowParameters(recorder)
        self._gradients: dict[object, _GradientFunction] = {}
        self._labels: dict[str, tuple[Role, str]] = {}  # by slot; known from the second call on
        self._alive: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._digests: dict[int, str] = {}  # of the arrays above, which were recorded
        self._inputs = ""

    def _get_gradient_function(
        self, program: ProgramInfo, arguments: Sequence[Any]
    ) -> _GradientFunction:
        key = program.name, tuple(getattr(arguments[i], "shape", ()) for i in program.weights)
        if key not in self._gradients:
            self._gradients[key] = _GradientFunction(
                len(self._gradients), WeightAnchors(self._recorder)
            )
        return self._gradients[key]

    def _is_recorded(self, array: object) -> bool:
        return self._alive.get(id(array)) is array

    def _get_digest(self, array: object) -> str:
        if self._is_recorded(array):
            return self._digests[id(array)]
        return host_tensor.digest if (host_tensor := convert_numeric_value(array)) else ""

    def _add(self, role: Role, name: str, array: object, slot: str) -> HostTensor | None:
        if host_tensor := convert_numeric_value(array):
            self._recorder.add(role, name, host_tensor, slot)
            if is_jax_array(array) and type(array).__name__ != "Ref":
                self._alive[id(array)] = array
                self._digests[id(array)] = self._recorder.entries[-1].digest
        return host_tensor

    def before(self, program: ProgramInfo, arguments: Sequence[Any]) -> Sequence[Any]:
        """Returns the arguments with which to run the program."""
        recorder, gradient = self._recorder, self._get_gradient_function(program, arguments)
        is_first = not gradient.weight_digests and not gradient.results
        if program.has_loop or not is_first:  # one gradient alone is no training
            recorder.start_training(call_stack.find_user_location())
        if program.has_loop:
            recorder.emit_event_once("flag", RunFlag.COMPILED_LOOP)
        if not gradient.is_labelled:
            self._assign_labels(gradient, program, arguments)
            gradient.is_labelled = not is_first
        weights = _get_weight_indices(program, arguments)
        digests = [self._get_digest(arguments[index]) for index in weights]
        weights_changed = not digests or digests != gradient.weight_digests
        if gradient.calls_in_step and (
            weights_changed or gradient.calls_in_step >= _MAX_CALL_COUNT
        ):
            self._add_new_weights(gradient, program, arguments)
            self._end_step()
        substituted = arguments
        if recorder.run_config.anchor_weights:
            carried = {
                i
                for i in weights
                if id(arguments[i]) in gradient.results and self._is_recorded(arguments[i])
            }
            substituted = gradient.anchors.substitute(arguments, weights, carried)
            # An update outside the program is applied to the script's weights, not to these.
            if is_first and not program.returns_gradients:
                carried = set(weights)
            arguments = [substituted[i] if i in carried else x for i, x in enumerate(arguments)]
            digests = [self._get_digest(arguments[index]) for index in weights]
        gradient.weight_digests = digests
        gradient.calls_in_step += 1
        for index, argument in enumerate(arguments):  # now, since they may be donated
            if not self._is_recorded(argument):
                name = _get_name(program.argument_names, index, "argument")
                host_tensor = self._add(Role.INPUT, name, argument, gradient.get_slot("in", index))
                if host_tensor and index in weights:
                    self._shadow_parameters.add_weight(gradient.get_slot("in", index), host_tensor)
        if is_first:
            self._shadow_parameters.add_model(getattr(arguments[i], "shape", ()) for i in weights)
            self._shadow_parameters.record_initial_digests(self._alive)
        if recorder.run_config.trace_statements:
            self._inputs = " ".join(map(self._get_digest, arguments))
        return substituted

    def _add_new_weights(
        self, gradient: _GradientFunction, program: ProgramInfo, arguments: Any
    ) -> None:
        """Those that were updated outside the program."""
        for index in _get_weight_indices(program, arguments):
            if not self._is_recorded(arguments[index]):
                slot = gradient.get_slot("updated", index)
                name = _get_name(program.argument_names, index, "argument")
                if host_tensor := self._add(Role.PARAMETER, name, arguments[index], slot):
                    self._shadow_parameters.add_weight(gradient.get_slot("in", index), host_tensor)

    def after(self, program: ProgramInfo, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        gradient = self._get_gradient_function(program, arguments)
        references = [argument for argument in arguments if type(argument).__name__ == "Ref"]
        gradient.results = {}
        for index, result in enumerate([*results, *references]):
            is_loss = getattr(result, "shape", None) == () and "float" in str(result.dtype)
            name = f"{program.name} {_get_name(program.result_names, index, 'result')}"
            slot = gradient.get_slot("out", index)
            gradient.results[id(result)] = index
            is_moment = self._labels.get(slot, ("",))[0] is Role.OPTIMIZER and index < len(results)
            if is_moment and self._recorder.skips_auxiliary(result.size):
                self._alive[id(result)], self._digests[id(result)] = result, ""
                continue
            host_tensor = self._add(Role.LOSS if is_loss else Role.RESULT, name, result, slot)
            if host_tensor and not program.weights:  # a whole loop, which made its own weights
                self._shadow_parameters.add_weight(slot, host_tensor)
        if self._recorder.run_config.trace_statements:
            name, location = program.scatter or (program.name, call_stack.find_user_location())
            op = OpRecord(name, location, self._inputs, " ".join(map(self._get_digest, results)))
            self._recorder.emit_event("ops", [op])

    def _assign_labels(
        self, gradient: _GradientFunction, program: ProgramInfo, arguments: Sequence[Any]
    ) -> None:
        """Take names from the user's variables, and roles from which results come back."""
        arrays = ObjectSearch(is_jax_array).find_in_user_variables()
        variables = {id(array): name for name, array in arrays if not name.startswith("_")}
        weights = set(_get_weight_indices(program, arguments))
        for key, index in gradient.results.items():
            if key in variables and key in self._alive:
                is_loss = self._alive[key].shape == ()
                role = Role.LOSS if is_loss else Role.RESULT
                self._labels[gradient.get_slot("out", index)] = role, variables[key]
        for index, argument in enumerate(arguments):
            name = variables.get(id(argument), _get_name(program.argument_names, index, "argument"))
            is_weight = index in weights
            is_carried = id(argument) in gradient.results and self._is_recorded(argument)
            role = Role.INITIAL if is_weight or is_carried else Role.INPUT
            if role is Role.INPUT and program.argument_names and not name.isidentifier():
                # The variable may be `batches[1]`, which is wrong for every other step.
                name = _get_name(program.argument_names, index, "argument")
            self._labels[gradient.get_slot("in", index)] = role, name
            self._labels[gradient.get_slot("updated", index)] = Role.PARAMETER, name
            if is_carried:
                slot = gradient.get_slot("out", gradient.results[id(argument)])
                self._labels[slot] = Role.PARAMETER if is_weight else Role.OPTIMIZER, name
            if program.returns_gradients and is_weight:
                self._labels[gradient.get_slot("out", index)] = Role.GRADIENT, f"{name}.grad"

    def _complete_step(self) -> None:
        self._shadow_parameters.record(self._alive)
        entries = self._recorder.entries
        for index, entry in enumerate(entries):
            role, name = self._labels.get(entry.slot, (entry.role, entry.name))
            entries[index] = entry._replace(role=role, name=name)
        for gradient in self._gradients.values():
            gradient.calls_in_step = 0
        self._digests = {key: self._digests[key] for key in list(self._alive)}

    def _end_step(self) -> None:
        self._complete_step()
        self._recorder.end_step()

    def on_mark(self) -> None:
        if any(gradient.calls_in_step for gradient in self._gradients.values()):
            for gradient in self._gradients.values():
                if not gradient.is_labelled:
                    self._assign_labels(gradient, ProgramInfo(""), ())
            self._complete_step()

    finish = on_mark
