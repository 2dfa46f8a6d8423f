"""The sandbox backends, in order of preference."""

import importlib
import os
import sys
from collections.abc import Sequence

from jaxcheck_runtime.sandbox.base import Sandbox

ISOLATION_VARIABLE = "JAXCHECK_ISOLATION"
OVERLAYFS, LANDLOCK, SEATBELT, UNENFORCED = "overlayfs", "landlock", "seatbelt", "tree_sandbox"
_CLASS_NAMES = {
    OVERLAYFS: "OverlaySandbox",
    LANDLOCK: "LandlockSandbox",
    SEATBELT: "SeatbeltSandbox",
    UNENFORCED: "TreeSandbox",
}


def list_backends() -> list[str]:
    """Those that enforce the sandbox, and that this platform may have."""
    if sys.platform == "darwin":
        return [SEATBELT]
    return [LANDLOCK] if os.getenv(ISOLATION_VARIABLE) == "view" else [OVERLAYFS, LANDLOCK]


def create_sandbox(
    backend: str, directory: str, roots: Sequence[str], writable: Sequence[str]
) -> Sandbox:
    module = importlib.import_module(f"{__package__}.{backend}")
    sandbox: Sandbox = getattr(module, _CLASS_NAMES[backend])(directory, roots, writable)
    return sandbox
