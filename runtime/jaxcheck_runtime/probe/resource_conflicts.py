"""Abort the second of two concurrent runs when it needs a resource that they cannot share."""

from types import ModuleType
from typing import Any

from jaxcheck_runtime.probe.import_hooks import after_import, hook_function
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder

_RENDEZVOUS = {
    "torch.distributed.distributed_c10d": "init_process_group",
    "torch.distributed.launcher.api": "launch_agent",
    "jax._src.distributed": "initialize",
}


def install(recorder: Recorder) -> None:
    if not recorder.run_config.abort_on_conflict:
        return
    for module, name in _RENDEZVOUS.items():
        hook_function(module, name, lambda *_, **__: recorder.abort_if_concurrent())

    @after_import("socket")
    def _(socket: ModuleType) -> None:
        @wrap_attribute(socket.socket, "bind")
        def bind(original: Function, self: object, address: Any) -> None:
            if isinstance(address, tuple) and address[1]:
                recorder.abort_if_concurrent()
            original(self, address)
