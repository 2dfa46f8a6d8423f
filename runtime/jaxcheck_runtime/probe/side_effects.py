"""A checked run opens no window, publishes nothing, and cannot unhide the accelerator."""

import os

from jaxcheck_runtime.probe.import_hooks import hook_function
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.publishing import hub, mlflow, trackers
from jaxcheck_runtime.probe.recorder import Recorder


def install(recorder: Recorder) -> None:
    hook_function("matplotlib.pyplot", "show", lambda *_, **__: None)
    for component in (hub, mlflow, trackers):
        component.install(recorder)
    if recorder.run_config.hide_accelerator:

        @wrap_attribute(type(os.environ), "__setitem__")
        def keep_hidden(
            original: Function, environment: object, name: object, value: object
        ) -> None:
            original(environment, name, "" if name == "CUDA_VISIBLE_DEVICES" else value)
