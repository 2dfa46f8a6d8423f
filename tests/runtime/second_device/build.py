"""Build the test device, once for each version of its source and of torch."""

import fcntl
import hashlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).parent


def build_device():
    """Return a directory that makes torch load the device if it is on PYTHONPATH."""
    source = SOURCE_DIRECTORY / "device.cpp"
    digest = hashlib.sha256(source.read_bytes() + importlib.metadata.version("torch").encode())
    cache = Path(tempfile.gettempdir(), f"testdevice-{os.getuid()}-{digest.hexdigest()[:16]}")
    directory = cache / "site-packages"  # so that jaxcheck takes it for a library
    (metadata := directory / "testdevice-1.dist-info").mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (library := directory / "libtestdevice.so").exists():
            torch_directory = Path(importlib.util.find_spec("torch").origin).parent
            options = ["-std=c++20", "-shared", "-fPIC", "-O0", f"-I{torch_directory}/include"]
            libraries = [f"-L{torch_directory}/lib", "-lc10", "-ltorch_cpu"]
            subprocess.run(["c++", *options, source, *libraries, "-o", cache / "out"], check=True)
            (metadata / "METADATA").write_text("Name: testdevice\nVersion: 1\n")
            (metadata / "entry_points.txt").write_text(
                "[torch.backends]\ndevice = testdevice:load\n"
            )
            (cache / "out").rename(library)
        shutil.copy(SOURCE_DIRECTORY / "testdevice.py", cache)
        (cache / "testdevice.py").replace(directory / "testdevice.py")
    return directory
