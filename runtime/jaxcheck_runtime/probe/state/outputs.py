"""What models return outside training, and the tensors that a script without steps is left with."""

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.introspection.host_tensors import is_tensor, to_host_tensor
from jaxcheck_runtime.introspection.object_graph import NamedObjects, ObjectSearch
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.digests import compute_digest
from jaxcheck_runtime.protocol.trace import Role


def record_variables(recorder: Recorder) -> None:
    def is_match(value: object) -> bool:
        # A model's weights show in what it returns, and a model that is never called is no output.
        return is_tensor(value) or hasattr(type(value), "named_parameters")

    record_outputs(recorder, ObjectSearch(is_match).find_in_user_variables())


def record_evaluation(recorder: Recorder, model_name: str, value: object) -> None:
    if recorder.records_results and (location := call_stack.find_user_location()):
        tensors = ObjectSearch(is_tensor).find_within("", value)
        host_tensors = [host for _, tensor in tensors if (host := to_host_tensor(tensor))]
        if host_tensors:
            recorder.emit_event_once("device", host_tensors[0].device)
            digest = compute_digest("".join(host.digest for host in host_tensors).encode())
            shapes = compute_digest(repr([tuple(host.shape) for host in host_tensors]).encode())
            sketch = [
                value
                for host in host_tensors
                if recorder.run_config.anchor_weights and "float" in host.dtype
                for value in memoryview(host.compute_sketch()).cast("d")
            ]
            digest = f"{shapes[:8]} {digest}"
            recorder.add_result(Role.EVALUATION, location, digest, model_name, sketch)


def record_nested_tensors(recorder: Recorder, name: str, value: object) -> None:
    record_outputs(recorder, ObjectSearch(is_tensor).find_within(name, value))


def record_outputs(recorder: Recorder, tensors: NamedObjects) -> None:
    for name, tensor in tensors:
        if host_tensor := to_host_tensor(tensor):
            recorder.add_output(name, host_tensor)
