"""Send MLflow's writes to a file store in the sandbox, and read from the server what that lacks."""

import os
import re
from types import ModuleType
from typing import Any

from jaxcheck_runtime.probe.event_sink import EventSink
from jaxcheck_runtime.probe.import_hooks import after_import
from jaxcheck_runtime.probe.patching import Function, wrap_attribute

_LOCAL_URI = re.compile(r"(file|sqlite):.*|(?!databricks)[^:]*")
_READ_PREFIXES = ("get_", "list_", "search_")
_ARTIFACT_WRITES = ("log_artifact", "log_artifacts", "log_artifact_async", "delete_artifacts")


class _LocalFirstStore:
    def __init__(self, local_store: Any, create_remote_store: Function) -> None:
        self._local_store, self._create_remote_store = local_store, create_remote_store

    def __getattr__(self, name: str) -> Any:
        if not callable(method := getattr(self._local_store, name)):
            return method

        def call(*args: Any, **kwargs: Any) -> Any:
            from mlflow.exceptions import MlflowException

            if name in ("get_experiment", "create_run"):
                self._add_experiment(kwargs.get("experiment_id", args[0] if args else None))
            try:
                return method(*args, **kwargs)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
            if name.startswith(_READ_PREFIXES):
                return getattr(self._create_remote_store(), name)(*args, **kwargs)
            return None  # a write to something that only the server has

        return call

    def _add_experiment(self, experiment_id: object) -> None:
        """A script may name an experiment by the id that it has on the server."""
        if experiment_id and not self._local_store._has_experiment(str(experiment_id)):
            name = str(experiment_id)
            self._local_store._create_experiment_with_id(name, name, None, [])


def install(event_sink: EventSink) -> None:
    def get_store(original: Function, registry: object, uri: str, *args: Any) -> Any:
        if _LOCAL_URI.fullmatch(uri):
            return original(registry, uri, *args)
        import tempfile

        event_sink.emit_event_once("blocked-upload", f"MLflow: writes to {uri}")
        os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
        local_uri = f"file://{tempfile.gettempdir()}/jaxcheck-mlruns"
        local_store = original(registry, local_uri, *(local_uri if x == uri else x for x in args))
        return _LocalFirstStore(local_store, lambda: original(registry, uri, *args))

    @after_import("mlflow.tracking._tracking_service.registry")
    def _instrument_tracking(module: ModuleType) -> None:
        wrap_attribute(module.TrackingStoreRegistry, "_get_store_with_resolved_uri")(get_store)

    @after_import("mlflow.tracking._model_registry.registry")
    def _instrument_models(module: ModuleType) -> None:
        wrap_attribute(module.ModelRegistryStoreRegistry, "_get_store_with_resolved_uri")(get_store)

    @after_import("mlflow.store.artifact.artifact_repository_registry")
    def _instrument_artifacts(module: ModuleType) -> None:
        @wrap_attribute(module.ArtifactRepositoryRegistry, "get_artifact_repository")
        def get_repository(original: Function, *args: Any, **kwargs: Any) -> Any:
            repository = original(*args, **kwargs)
            uri = str(repository.artifact_uri)

            def skip_write(*_: object, **__: object) -> None:
                event_sink.emit_event_once("blocked-upload", f"MLflow: artifacts for {uri}")

            # A `runs:` or `models:` repository delegates to another, which also comes from here.
            if not (_LOCAL_URI.fullmatch(uri) or uri.startswith(("runs:", "models:"))):
                for name in _ARTIFACT_WRITES:
                    setattr(repository, name, skip_write)
            return repository
