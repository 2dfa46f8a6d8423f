"""Download each file once in a check, although every run has its own files."""

import fcntl
import os
from collections.abc import Callable
from io import FileIO
from typing import Any

from jaxcheck_runtime.paths import is_within, strip_symlink_trees
from jaxcheck_runtime.probe.import_hooks import hook_function
from jaxcheck_runtime.probe.patching import Function
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.sandbox.download_caches import find_download_caches

# The module, the function, its parameter that identifies the content, and that for the file.
_DOWNLOAD_FUNCTIONS = [
    ("huggingface_hub.file_download", "_download_to_tmp_and_move", "etag", "destination_path"),
    ("torch.hub", "download_url_to_file", "url", "dst"),
    ("torchvision.datasets.utils", "_urlretrieve", "url", "filename"),
    ("keras.src.utils.file_utils", "urlretrieve", "url", "filename"),
    ("urllib.request", "urlretrieve", "url", "filename"),
]


def install(recorder: Recorder) -> None:
    store = os.path.normpath(f"{recorder.run_config.directory}/../../shared")
    caches = find_download_caches(os.environ)

    def create_hook(module_name: str, key_name: str, path_name: str) -> Function:
        def download(original: Function, /, *args: Any, **kwargs: Any) -> Any:
            import hashlib
            import inspect

            arguments = inspect.signature(original).bind(*args, **kwargs).arguments
            key, path = arguments.get(key_name), arguments.get(path_name)
            if not (isinstance(key, str) and path) or arguments.get("data"):
                return original(*args, **kwargs)
            if is_within(
                strip_symlink_trees(os.path.realpath(path)), map(strip_symlink_trees, caches)
            ):
                recorder.abort_if_concurrent()  # the first run's download will be in the cache
                return original(*args, **kwargs)
            digest = hashlib.sha256(f"{module_name} {key}".encode()).hexdigest()
            return _download_once(f"{store}/{digest}", path, lambda: original(*args, **kwargs))

        return download

    for module_name, name, key_name, path_name in _DOWNLOAD_FUNCTIONS:
        hook_function(module_name, name, create_hook(module_name, key_name, path_name))


def _download_once(stored_path: str, path: Any, download: Callable[[], Any]) -> Any:
    import pickle
    import shutil

    with FileIO(f"{stored_path}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(stored_path):
            shutil.copyfile(stored_path, path)
            with open(f"{stored_path}.headers", "rb") as file:
                headers = pickle.load(file)
            return None if headers is None else (path, headers)
        result = download()
        with open(f"{stored_path}.headers", "wb") as file:
            pickle.dump(result[1] if isinstance(result, tuple) else None, file)  # `urlretrieve`
        shutil.copyfile(path, f"{stored_path}.partial")
        os.rename(f"{stored_path}.partial", stored_path)
        return result
