"""What `jaxcheck.mark` does in a probed process."""

from collections import deque
from contextlib import suppress

from jaxcheck_runtime.introspection.host_tensors import iter_host_tensors
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.introspection.tensor_summary import HostTensor, from_bytes
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state.outputs import record_variables
from jaxcheck_runtime.protocol.trace import Role


def _is_empty_container(value: object) -> bool:
    return isinstance(value, list | tuple | dict | set | deque) and not value


def _encode_strings(name: str, value: object) -> list[tuple[str, HostTensor]]:
    """Strings count only in a value without numbers, beside which they are labels."""
    if isinstance(value, set | frozenset):
        value = sorted(map(repr, value))
    strings = ObjectSearch(lambda item: isinstance(item, str | bytes)).find_within(name, value)
    encoded = repr([string for _, string in strings]).encode()
    return [(name, from_bytes(encoded, "uint8"))] if strings else []


def record_marked_values(recorder: Recorder, step: bool, values: dict[str, object]) -> None:
    recorder.sees_tensors = True
    with suppress(ImportError):
        import numpy  # noqa: F401 - it gives a marked number its dtype
    for name, value in values.items():
        leaves = list(iter_host_tensors(name, value)) or _encode_strings(name, value)
        if not leaves and value is not None and not _is_empty_container(value):
            message = f"`mark` found no tensor, number or string in `{name}`"
            recorder.emit_event_once("unrecorded", f"{message}, a {type(value).__name__}")
        for leaf, host_tensor in leaves:
            recorder.add(Role.WATCHED, leaf, host_tensor)
    if step:
        if not (recorder.is_training or values):
            record_variables(recorder)
        recorder.end_marked_step()
