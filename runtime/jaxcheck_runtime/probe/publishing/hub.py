"""Skip every write to the Hugging Face Hub, and let reads through."""

import re
from types import FunctionType, MethodType, ModuleType
from typing import Any

from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, patch_attribute, wrap_attribute

# Any other public method of `HfApi` is taken for a write, so that a new one is blocked too.
_READ_METHOD = re.compile(
    r"(list|get|search|fetch|inspect|read|parse|download|wait|verify|resolve)_.*"
    r"|.*_(info|exists|download)|whoami|auth_check|run_as_future"
)
_COMMIT_METHOD = re.compile(r"create_commit|(upload|delete)_(file|files|folder)")
# These read back the repository that they have just created.
_PUSHING_CLASSES = {
    "transformers.utils.hub": ("PushToHubMixin",),
    "diffusers.utils.hub_utils": ("PushToHubMixin",),
    "datasets.arrow_dataset": ("Dataset",),
    "datasets.iterable_dataset": ("IterableDataset",),
    "datasets.dataset_dict": ("DatasetDict", "IterableDatasetDict"),
    "huggingface_hub.repocard": ("RepoCard",),
}
_COMMIT_HASH = "0" * 40


def install(event_sink: EventSink) -> None:
    def skip_write(name: str, api: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        repo_id = kwargs.get("repo_id", args[0] if args else None)
        repo_id = repo_id if isinstance(repo_id, str) else "unknown"
        event_sink.emit_event_once("blocked-upload", f"Hugging Face Hub: {name} {repo_id}")
        result = _create_result(name, api, repo_id)
        return api.run_as_future(lambda: result) if kwargs.get("run_as_future") else result

    @after_import("huggingface_hub.hf_api")
    def _(module: ModuleType) -> None:
        def skip_method(original: Function, api: Any, /, *args: Any, **kwargs: Any) -> Any:
            return skip_write(original.__name__, api, args, kwargs)

        for name, method in list(vars(module.HfApi).items()):
            is_write = not (name.startswith("_") or _READ_METHOD.fullmatch(name))
            if is_write and isinstance(method, FunctionType):
                wrap_attribute(module.HfApi, name)(skip_method)
                if isinstance(alias := vars(module).get(name), MethodType):
                    patch_attribute(module, name, getattr(alias.__self__, name))

    def skip_push(_: Function, __: object, /, *args: Any, **kwargs: Any) -> Any:
        from huggingface_hub import HfApi

        return skip_write("push_to_hub", HfApi(), args, kwargs)

    def instrument_classes(module: ModuleType) -> None:
        for class_name in _PUSHING_CLASSES[module.__name__]:
            if hasattr(owner := getattr(module, class_name, None), "push_to_hub"):
                wrap_attribute(owner, "push_to_hub")(skip_push)

    for module_name in _PUSHING_CLASSES:
        after_import(module_name)(instrument_classes)


def _create_result(method_name: str, api: Any, repo_id: str) -> Any:
    from huggingface_hub.hf_api import CommitInfo, RepoUrl

    url = f"{api.endpoint}/{repo_id if '/' in repo_id else f'user/{repo_id}'}"
    if method_name == "create_repo":
        return RepoUrl(url, endpoint=api.endpoint)
    if method_name == "push_to_hub" or _COMMIT_METHOD.fullmatch(method_name):
        has_endpoint = "_endpoint" in CommitInfo.__dataclass_fields__
        options = {"_endpoint": api.endpoint} if has_endpoint else {}
        fields = {"commit_message": "", "commit_description": "", "oid": _COMMIT_HASH, **options}
        return CommitInfo(commit_url=f"{url}/commit/{_COMMIT_HASH}", **fields)
    return None
