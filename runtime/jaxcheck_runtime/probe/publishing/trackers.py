"""Put experiment trackers in their offline or disabled mode, whatever the script asks for.

`runners/environment.py` sets their environment variables, but an argument overrides those.
"""

import re
from typing import Any

from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import hook_function
from jaxcheck_runtime.probe.patching import Function

_WANDB_WRITE_REQUEST = re.compile(r"(upload|mark|stop|create|run_queue)_")


def _force_arguments(**forced_arguments: object) -> Function:
    def call(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        import inspect

        if kwargs.get("mode") == "read-only":
            return original(*args, **kwargs)
        names = list(inspect.signature(original).parameters)[: len(args)]
        arguments = [forced_arguments.get(name, args[index]) for index, name in enumerate(names)]
        keywords = {name: forced_arguments[name] for name in forced_arguments if name not in names}
        return original(*arguments, *args[len(names) :], **kwargs | keywords)

    return call


def _return_constant(value: object) -> Function:
    return lambda *_, **__: value


def _refuse(*_: object, **__: object) -> None:
    raise PermissionError("jaxcheck does not let a checked script write to this service")


def _run_one_trial(_: Function, sweep_id: str, function: Any = None, *__: Any, **___: Any) -> None:
    if function:
        function()


def _send_wandb_read(original: Function, api: object, request: Any, /, **kwargs: Any) -> Any:
    is_mutation = re.search(r"^\s*mutation\b", request.graphql_request.query, re.MULTILINE)
    if is_mutation or _WANDB_WRITE_REQUEST.match(request.WhichOneof("request") or ""):
        _refuse()
    return original(api, request, **kwargs)


def _upload_if_local(
    original: Function, helper: Any, source: Any, *args: Any, **kwargs: Any
) -> Any:
    destination = kwargs.get("dest_path", args[0] if args else None) or helper.base_url
    is_local = "://" not in str(helper.base_url).removeprefix("file://")
    return original(helper, source, *args, **kwargs) if is_local else destination


_CALL = _force_arguments()
_DISABLE, _DEBUG = _force_arguments(mode="disabled"), _force_arguments(mode="debug")
# For each module: the tracker's name, the hooks that are reported, and those that are not.
_HOOKS: dict[str, tuple[str, dict[str, Function], dict[str, Function]]] = {
    "wandb": (
        "Weights & Biases",
        {"init": _DISABLE, "sweep": _return_constant("disabled"), "agent": _run_one_trial},
        {"login": _return_constant(True)},
    ),
    "wandb.apis.public.service_api": ("", {}, {"ServiceApi.send_api_request": _send_wandb_read}),
    "comet_ml": (
        "Comet",
        {
            "start": _force_arguments(online=False),
            "Experiment.__init__": _force_arguments(disabled=True),
        },
        dict.fromkeys(("login", "init"), _return_constant(None)),
    ),
    "comet_ml.connection.connection_api": (
        "Comet",
        {"LowLevelHTTPClient.post": _refuse, "LowLevelHTTPClient.put": _refuse},
        {},
    ),
    "neptune": (
        "Neptune",
        {f"{name}.__init__": _DEBUG for name in ("Run", "Model", "ModelVersion", "Project")},
        {},
    ),
    "neptune_scale": ("Neptune", {"Run.__init__": _DISABLE}, {}),
    "clearml": ("ClearML", {"Task.init": _CALL}, {"Task.set_offline": _return_constant(None)}),
    "clearml.utilities.check_updates": (
        "",
        {},
        {"CheckPackageUpdates.check_new_package_available": _return_constant(None)},
    ),
    "clearml.storage.helper": (
        "",
        {},
        {
            f"StorageHelper.{name}": _upload_if_local
            for name in ("upload", "upload_from_stream", "delete")
        },
    ),
    "swanlab": (
        "SwanLab",
        {"init": _DISABLE, "sync": _return_constant(None)},
        {"login": _return_constant(True)},
    ),
}


def install(event_sink: EventSink) -> None:
    def add_report(message: str, hook: Function) -> Function:
        def report_and_call(*args: Any, **kwargs: Any) -> Any:
            if kwargs.get("mode") not in ("read-only", "disabled", "offline", "debug"):
                event_sink.emit_event_once("blocked-upload", message)
            return hook(*args, **kwargs)

        return report_and_call

    for module_name, (tracker, reported_hooks, hooks) in _HOOKS.items():
        for path, hook in reported_hooks.items():
            message = f"{tracker}: {path.removesuffix('.__init__')}"
            hook_function(module_name, path, add_report(message, hook))
        for path, hook in hooks.items():
            hook_function(module_name, path, hook)
