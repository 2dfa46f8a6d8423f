"""The properties of the machine that affect results. None identifies it or its user."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

_ACCELERATOR_FILES = ("nvidiactl", "dxg", "kfd", "accel", "accel0", "vfio/0", "dri/renderD128")


def describe_platform() -> dict[str, object]:
    system = os.uname()
    return {
        "python": ".".join(map(str, sys.version_info[:3])),
        "system": f"{system.sysname} {system.machine}",
        "processor": _get_processor_name(),
        "numpy": getattr(sys.modules.get("numpy"), "__version__", "none"),
    }


def _get_processor_name() -> str:
    if sys.platform != "linux":
        return os.uname().machine
    with Path("/proc/cpuinfo").open() as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        return next(names, os.uname().machine)


def may_have_accelerator(import_paths: Iterable[str] = sys.path) -> bool:
    """A cheap test with false positives. Only a run can tell for certain."""
    has_device_file = any(Path("/dev", name).exists() for name in _ACCELERATOR_FILES)
    return sys.platform != "linux" or has_device_file or _has_torch_device_plugin(import_paths)


def _has_torch_device_plugin(import_paths: Iterable[str]) -> bool:
    """Such as that of an NPU. `importlib.metadata` would take ten times as long."""
    paths = (path for entry in import_paths for path in Path(entry).glob("*-info/entry_points.txt"))
    return any(b"[torch.backends]" in path.read_bytes() for path in paths)
