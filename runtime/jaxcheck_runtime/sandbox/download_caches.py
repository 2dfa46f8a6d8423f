"""Add a run's downloads to the user's download caches, so that no later run repeats them.

The caches are sandboxed like any other directory, so a run cannot change what they already hold.
"""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from jaxcheck_runtime.paths import strip_symlink_trees
from jaxcheck_runtime.sandbox.base import Sandbox
from jaxcheck_runtime.sandbox.symlink_tree import is_lower_link_target

# The files of a Hugging Face repository, and the checkpoints of `torch.hub`.
_HUB_FILE = re.compile(r"(models|datasets|spaces)--[^/]+/(blobs|refs|snapshots|trees)/.*")
_CHECKPOINT = re.compile(r"checkpoints/[^/]+")
_PARTIAL_SUFFIXES = (".incomplete", ".partial", ".lock", ".tmp")


def find_download_caches(environment: Mapping[str, str]) -> dict[str, re.Pattern[str]]:
    """Each cache directory, with the pattern of the downloads in it."""
    home = environment.get("XDG_CACHE_HOME", "~/.cache")
    hub = environment.get("HF_HOME", f"{home}/huggingface") + "/hub"
    hub = environment.get("HF_HUB_CACHE", environment.get("HUGGINGFACE_HUB_CACHE", hub))
    torch_hub = environment.get("TORCH_HOME", f"{home}/torch") + "/hub"
    caches = {hub: _HUB_FILE, torch_hub: _CHECKPOINT}
    return {os.path.realpath(os.path.expanduser(path)): caches[path] for path in caches}


def publish_downloads(sandbox: Sandbox, environment: Mapping[str, str]) -> None:
    for cache, pattern in find_download_caches(environment).items():
        if (private_path := sandbox.get_private_path(cache)) is None:
            continue
        for parent, _, names in os.walk(private_path):
            for source in (Path(parent, name) for name in names):
                relative_path = str(source.relative_to(private_path))
                if pattern.fullmatch(relative_path) and source.suffix not in _PARTIAL_SUFFIXES:
                    with suppress(OSError):  # the next run downloads it again
                        _add_file(source, Path(cache, relative_path))


def _add_file(source: Path, destination: Path) -> None:
    """Create `destination` atomically, and never replace it."""
    link_target = os.readlink(source) if source.is_symlink() else None
    if os.path.lexists(destination) or is_lower_link_target(link_target):
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    if link_target:
        destination.symlink_to(strip_symlink_trees(link_target))
    elif source.is_file():
        temporary_path = destination.with_name(f".jaxcheck-{os.getpid()}.incomplete")
        try:
            shutil.copy(source, temporary_path)
            os.link(temporary_path, destination)
        finally:
            temporary_path.unlink(missing_ok=True)
